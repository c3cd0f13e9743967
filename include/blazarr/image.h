// OME-Zarr images: making their pyramids, and reading their metadata.
//
//     blazarr::pyramid("scan.zarr", "scan.ome.zarr", {.scale = {{2, 0.5, 0.5}}});
#pragma once

#include "blazarr/copy.h"

namespace blazarr {

/// How a box of up to 2×2×2 elements becomes one.
enum class Downsampling : std::uint8_t {
  kMean,     ///< integers round half to even
  kMode,     ///< for labels; a tie goes to the smallest
  kMax,      ///< NaN, if the box has one
  kNearest,  ///< the box's first element
};

/// Takes "mean", "mode", "max" or "nearest". Throws `ArgumentError`.
BLAZARR_API Downsampling parse_downsampling(std::string_view name);

/// A value for each axis, for each spatial axis, or one for all the spatial axes.
template <class T>
struct PerAxis {
  std::vector<T> values = {};
  /// If not empty, the axis that each value is for.
  std::vector<std::string> names = {};
};

struct PyramidOptions {
  /// Such as "czyx". If empty: the source's axes or dimension names, or else the end of "tczyx".
  std::string axes = {};
  /// The size of an element of level 0, and its unit. What is left out is the source's, or 1.
  PerAxis<double> scale = {};
  PerAxis<std::string> units = {};
  /// This counts level 0. If left out, levels go on until a chunk spans the spatial axes.
  std::optional<int> levels = {};
  /// If left out: the mean, or the mode if the source is a label image.
  std::optional<Downsampling> method = {};
  /// Those that are left out are chosen. `Edges{}` is no shards.
  std::optional<Edges> chunks = {};
  std::optional<Edges> shards = {};
  /// As in `ArrayOptions`.
  std::optional<std::vector<Json>> compressors = {};
  /// "0.5", or "0.4" in format 2.
  std::string version = "0.5";
  /// These are as in `CopyOptions`.
  bool overwrite = false;
  bool resume = false;
  std::optional<std::uint64_t> memory = {};
  ProgressCallback progress = {};
};

/// Makes an OME-Zarr image, whose levels are the arrays "0", "1" and so on. The source is an array,
/// a `.npy` file, or an image, which keeps its metadata and its label images.
///
/// Each level halves the spatial axes, except one whose scale is at least twice the finest. What
/// `copy` says of its target and its errors holds here too.
BLAZARR_API void pyramid(const Location& source, const Location& target,
                         const PyramidOptions& options = {});
BLAZARR_API void pyramid(const Array& source, const Location& target,
                         const PyramidOptions& options = {});

struct ImageAxis {
  std::string name;
  /// "space", "time", "channel" or another word. This and the unit may be empty.
  std::string type = {};
  std::string unit = {};
};

/// An element's centre is at its index times `scale`, plus `translation`.
struct ImageLevel {
  std::string path;
  std::vector<double> scale;
  std::vector<double> translation;
};

struct Image {
  std::string version;
  std::vector<ImageAxis> axes;
  /// The finest is first. Transformations that all levels share are part of each.
  std::vector<ImageLevel> levels;
  /// The labels of the channels, if the image has display settings.
  std::vector<std::string> channels;
};

/// The first image in a group's attributes, if they are those of OME-Zarr 0.5 or earlier. Throws
/// `MetadataError`.
BLAZARR_API std::optional<Image> image_in(const Json& attributes);

}  // namespace blazarr
