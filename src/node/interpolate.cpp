#include "engine/points/interpolate.h"
#include "node/array_state.h"

namespace blazarr {
namespace {

template <class T>
void interpolate_into(const StoredArray& array,
                      std::span<const std::span<const double>> coordinates, std::span<T> out,
                      const InterpolateOptions& options) {
  const trace::Span span(trace::Stage::kRead);
  trace::count(trace::Counter::kReads);
  trace::count(trace::Counter::kBytesReturned, out.size_bytes());
  array.at_key(array.path(), [&] {
    const InterpolationTask task(array, coordinates, out, options);
    if (!interpolate_cached(task)) interpolate_stored(task);
  });
}

}  // namespace

void Array::interpolate(std::span<const std::span<const double>> coordinates, std::span<double> out,
                        const InterpolateOptions& options) const {
  interpolate_into(*state_->stored(), coordinates, out, options);
}

void Array::interpolate(std::span<const std::span<const double>> coordinates, std::span<float> out,
                        const InterpolateOptions& options) const {
  interpolate_into(*state_->stored(), coordinates, out, options);
}

}  // namespace blazarr
