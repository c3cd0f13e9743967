// Members of public classes.
#include "blazarr/array.h"
#include "format/data_type_json.h"
#include "node/array_state.h"

namespace blazarr {

Shape Array::chunk_counts() const {
  const auto array = state_->stored();
  Shape counts = array->layout().shape;
  std::ranges::transform(array->layout().chunks, counts, counts.begin(), &AxisGrid::count);
  return counts;
}

DataType DataType::from_json(const Json& data_type) { return data_type_from_json(data_type, 3); }

}  // namespace blazarr
