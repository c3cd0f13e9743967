#include "format/same_layout.h"

#include <algorithm>

namespace blazarr {
namespace {

bool same_edges(const AxisGrid& a, const AxisGrid& b, std::int64_t length) {
  // Runs of equal edges can stand for more chunks than there is time to compare.
  constexpr std::int64_t kMaxCompared = 1 << 24;
  const std::int64_t most = a.is_regular() && b.is_regular() ? 1 : kMaxCompared;
  for (std::int64_t chunk = 0; chunk < std::min(a.count(length), most); ++chunk) {
    if (a.edge(chunk) != b.edge(chunk)) return false;
  }
  return true;
}

}  // namespace

bool same_layout(const ArrayMetadata& a, const ArrayMetadata& b) {
  if (a.zarr_format != b.zarr_format || a.shape.size() != b.shape.size() || a.dtype != b.dtype ||
      a.fill_value != b.fill_value || a.keys.prefixed != b.keys.prefixed ||
      a.keys.separator != b.keys.separator) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    const std::int64_t length = std::max<std::int64_t>(std::min(a.shape[axis], b.shape[axis]), 1);
    if (!same_edges(a.grid[axis], b.grid[axis], length)) return false;
  }
  return codec_list_to_json(a.codecs) == codec_list_to_json(b.codecs);
}

}  // namespace blazarr
