// Reading and writing arrays.
//
//     blazarr::Array array = blazarr::open_array("ocean.zarr");
//     std::vector<float> level = array.read<float>({3, blazarr::Slice{0, 10}});
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <string>

#include "blazarr/cache.h"
#include "blazarr/convert.h"
#include "blazarr/json.h"
#include "blazarr/runtime.h"
#include "blazarr/selection.h"
#include "blazarr/store.h"
#include "blazarr/view.h"

namespace blazarr {

/// What an absent chunk gives.
enum class Missing : std::uint8_t { kFill, kRaise };

struct ReadOptions {
  Missing missing = Missing::kFill;
  /// Throws `ArgumentError`, saying why, unless every byte is read or decoded straight into place.
  bool zero_copy = false;
  /// Where the characters go. Needed for elements of variable size.
  StringPool* strings = nullptr;
};

struct WriteOptions {
  /// Whether a chunk that holds only the fill value is stored, or left out.
  bool write_empty_chunks = false;
  /// If not empty, only these bytes of each element change, such as some fields of a record. The
  /// values are whole elements all the same, and what other writers put in the rest is kept.
  std::vector<ByteRange> fields = {};
};

struct InterpolateOptions {
  enum class Method : std::uint8_t { kLinear, kNearest };
  /// What a coordinate outside the array gives: `IndexError`, NaN, or the value at the edge.
  enum class Bounds : std::uint8_t { kRaise, kNan, kClamp };

  Method method = Method::kLinear;
  Bounds bounds = Bounds::kRaise;
  Missing missing = Missing::kFill;
};

/// A selection that has been checked against an array: its shape is known, and nothing is read yet.
///
/// The memory's type must be the array's, in either byte order. For another, use `Array::astype`.
class BLAZARR_API Region {
 public:
  struct State;

  const Shape& shape() const;
  const DataType& dtype() const;
  /// The number of elements.
  std::int64_t size() const;

  /// `out` has the region's shape. The read sees every write that returned before it began.
  void read(const View& out, const ReadOptions& options = {}) const;

  /// `values` is broadcast to the region's shape. Of duplicate indices, the last wins. Each chunk
  /// or shard changes atomically, and other writers' elements in it are kept.
  void write(const ConstView& values, const WriteOptions& options = {}) const;

  /// The arguments are checked now. The view's memory must last until the future is done.
  Future read_async(const View& out, const ReadOptions& options = {}) const;
  Future write_async(const ConstView& values, const WriteOptions& options = {}) const;

  /// Loads the region's chunks into the array's cache, in the background. Throws `ArgumentError`
  /// if it has none.
  Future prefetch() const;

 private:
  friend detail::Handles;
  explicit Region(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A handle to a stored array. Copies share it, and it is thread-safe.
class BLAZARR_API Array {
 public:
  class State;

  Shape shape() const;
  DataType dtype() const;
  /// The shape of what is decoded at once. Throws `UnsupportedError` if chunks differ in shape.
  Shape chunks() const;
  /// The shape of what is stored under one key, if that holds several chunks.
  std::optional<Shape> shards() const;
  /// How many chunks there are along each axis. In a sharded array, these are the inner chunks.
  Shape chunk_counts() const;
  /// For each axis, the lengths of the chunks along it, or of the shards if there are any. The last
  /// is cut at the array's edge. It also works for chunks that differ in shape.
  std::vector<Shape> write_chunk_sizes() const;
  /// The bytes of one element, or the characters of a variable-size one. Nothing for v2's null.
  std::optional<std::string> fill_value() const;
  /// Empty, or one for each axis.
  std::vector<std::optional<std::string>> dimension_names() const;
  int zarr_format() const;
  /// The stored `zarr.json` or `.zarray` document, also of a view.
  Json metadata() const;
  Json attributes() const;
  const std::shared_ptr<Store>& store() const;
  const std::string& path() const;
  bool read_only() const;

  /// How many chunks are in the store. A shard counts as all the chunks that it can hold.
  std::int64_t nchunks_initialized() const;
  /// The bytes that the array takes in the store, with its metadata.
  std::uint64_t nbytes_stored() const;

  /// Throws `IndexError`; for a value in an index array, the read or write does, before any I/O.
  Region select(const Selection& selection = {}) const;

  /// The selected elements, in C order. `T` matches the array's type, or is `std::string`.
  template <class T>
  std::vector<T> read(const Selection& selection = {}, ReadOptions options = {}) const;

  /// Writes as many elements as are selected, in C order. Any other number is broadcast as one
  /// axis: a single element, or a row.
  template <std::ranges::contiguous_range Values>
  void write(const Values& values, const Selection& selection = {},
             const WriteOptions& options = {}) const;

  /// The values between elements, at fractional indices. `coordinates` has a list for each axis,
  /// as long as `out` or of one value for all points. A corner of weight zero is not used, and a
  /// NaN coordinate is out of bounds and cannot be clamped. The elements must be real numbers.
  /// An array that CF attributes pack or mask gives what `decoded()` gives, unless it is a view.
  void interpolate(std::span<const std::span<const double>> coordinates, std::span<double> out,
                   const InterpolateOptions& options = {}) const;
  void interpolate(std::span<const std::span<const double>> coordinates, std::span<float> out,
                   const InterpolateOptions& options = {}) const;

  /// A read-only view, which converts each value on its way from the decoded chunk to the output.
  /// Without options it casts as NumPy does. It has this array's shape, chunks and cache, and its
  /// own type and fill value. If it scales, it lacks the CF attributes that pack and mask. Throws
  /// `UnsupportedError` or `ArgumentError` for what cannot be converted.
  Array astype(const DataType& dtype, const ConvertOptions& options = {}) const;
  /// The view that unpacks and masks by the CF attributes, bit for bit as xarray does. Throws
  /// `MetadataError` for one that it cannot use. Its reads throw `StoreError` once they change.
  Array decoded(const DecodeOptions& options = {}) const;

  /// A new handle to this array, which reads through `cache`.
  Array with_cache(Cache cache) const;
  const std::optional<Cache>& cache() const;

  /// Calls `edit` on the stored attributes and stores the result. Others' changes are never lost:
  /// on a conflict, `edit` is called again.
  void update_attributes(const std::function<void(Json&)>& edit) const;

  /// What is cut off is erased, and reads as the fill value if the array grows again.
  void resize(const Shape& shape) const;

  /// Grows the stored array along `axis`, writes `values` there, and returns the new shape.
  /// Writers that append at once each get their own part.
  Shape append(const ConstView& values, std::size_t axis = 0,
               const WriteOptions& options = {}) const;

  /// Loads the metadata again, and forgets the array's cached chunks.
  void refresh() const;

 private:
  friend detail::Handles;
  explicit Array(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

template <class T>
std::vector<T> Array::read(const Selection& selection, ReadOptions options) const {
  if constexpr (std::is_same_v<T, std::string>) {
    StringPool strings;
    options.strings = &strings;
    const std::vector<std::string_view> views = read<std::string_view>(selection, options);
    return {views.begin(), views.end()};
  } else {
    using Element = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    const Region region = select(selection);
    std::vector<Element> values(region.size());
    region.read({.data = values.data(), .dtype = DataType::of<T>(), .shape = region.shape()},
                options);
    if constexpr (std::is_same_v<T, bool>) {
      return std::vector<bool>(values.begin(), values.end());
    } else {
      return values;
    }
  }
}

template <std::ranges::contiguous_range Values>
void Array::write(const Values& values, const Selection& selection,
                  const WriteOptions& options) const {
  using T = std::ranges::range_value_t<Values>;
  if constexpr (std::is_same_v<T, std::string>) {
    write(std::vector<std::string_view>(std::begin(values), std::end(values)), selection, options);
  } else {
    const Region region = select(selection);
    const auto count = static_cast<std::int64_t>(std::size(values));
    region.write({.data = std::data(values),
                  .dtype = DataType::of<T>(),
                  .shape = count == region.size() ? region.shape() : Shape{count}},
                 options);
  }
}

}  // namespace blazarr
