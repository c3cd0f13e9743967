#include "engine/points/interpolate.h"
#include "format/array_document.h"
#include "format/cf_attributes.h"
#include "format/fill_value.h"
#include "node/array_state.h"
#include "node/dimension_names.h"

namespace blazarr {
namespace {

// In format 2, xarray keeps `_FillValue` as the fill value. But zero is what every other writer
// leaves there, so alone it marks nothing.
bool is_packed_or_masked(const ArrayMetadata& metadata, const Json& attributes) {
  if (!is_real(metadata.dtype)) return false;
  if (cf::packing_in(attributes) != Json::object()) return true;
  return metadata.zarr_format == 2 && attributes.find(kXarrayDimensions) != nullptr &&
         metadata.fill_value && metadata.fill_value != default_element(metadata.dtype);
}

template <class T>
void interpolate_into(const Array::State& handle,
                      std::span<const std::span<const double>> coordinates, std::span<T> out,
                      const InterpolateOptions& options) {
  const trace::Span span(trace::Stage::kRead);
  trace::count(trace::Counter::kReads);
  trace::count(trace::Counter::kBytesReturned, out.size_bytes());
  const Array::State::Interpolated source = handle.to_interpolate();
  const StoredArray& array = *source.array;
  array.at_key(array.path(), [&] {
    const InterpolationTask task(array, source.view.get(), coordinates, out, options);
    if (!interpolate_cached(task)) interpolate_stored(task);
    array.freshness().check_packing(source.view.get());
  });
}

}  // namespace

auto Array::State::to_interpolate() const -> Interpolated {
  const std::shared_ptr<const Loaded> loaded = latest_.get();
  const StoredArray& array = loaded->array;
  Interpolated source = {.array = {loaded, &array}, .view = array.view()};
  if (source.view) return source;
  array.at_key(array.path(), [&] {
    const Json attributes = loaded->documents->attributes();
    if (!is_packed_or_masked(array.metadata(), attributes)) return;
    DecodeOptions options;
    // The default fill value must not hide the attribute, as it would from xarray.
    if (attributes.find(cf::kFillValue) != nullptr &&
        array.metadata().fill_value == default_element(array.dtype())) {
      options.fill_value_masks = false;
    }
    source.view = std::make_shared<Converter>(array.metadata(), attributes, ViewCalls{options},
                                              Markers::kRounded);
  });
  return source;
}

void Array::interpolate(std::span<const std::span<const double>> coordinates, std::span<double> out,
                        const InterpolateOptions& options) const {
  interpolate_into(*state_, coordinates, out, options);
}

void Array::interpolate(std::span<const std::span<const double>> coordinates, std::span<float> out,
                        const InterpolateOptions& options) const {
  interpolate_into(*state_, coordinates, out, options);
}

}  // namespace blazarr
