// Works out a pyramid's axes, and the shape, place and chunks of each level.
#pragma once

#include "blazarr/image.h"
#include "node/dimension_names.h"

namespace blazarr {

// The axes and level 0 of an array that is no image yet.
Image image_of_array(const std::optional<DimensionNames>& dimensions, std::size_t rank,
                     const PyramidOptions& options);

// Applies the options' axes, scale and units to an image that has only level 0.
void apply_options(const PyramidOptions& options, Image& image);

// Throws `ArgumentError` for axes that OME-Zarr forbids, and for a scale that is not positive.
void check_image(const Image& image, const Shape& shape);

DimensionNames names_of(const std::vector<ImageAxis>& axes);

struct LevelLayout {
  Shape shape;
  // By how much each axis of the level above is divided: 1 or 2.
  Shape factors;
  Shape chunks;
  std::optional<Shape> shards = {};
};

// Adds the other levels to an image that has only level 0, and returns the layouts of all.
std::vector<LevelLayout> add_levels(Image& image, const Shape& shape, std::size_t item_size,
                                    const PyramidOptions& options);

// Doubles `edges` along the spatial axes in turn, while they are shorter than `shape` and have at
// most `most` elements.
Shape grow_edges(Shape edges, const std::vector<ImageAxis>& axes, const Shape& shape,
                 std::int64_t most);

}  // namespace blazarr
