#include "engine/points/interpolate.h"
#include "node/array_state.h"
#include "node/implied_decoding.h"

namespace blazarr {
namespace {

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
    const std::optional<DecodeOptions> options = implied_decoding(array.metadata(), attributes);
    if (!options) return;
    source.view = std::make_shared<Converter>(array.metadata(), attributes, ViewCalls{*options},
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
