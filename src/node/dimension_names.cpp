#include "node/dimension_names.h"

namespace blazarr {

DimensionNames names_of_axes(const Array& array) {
  DimensionNames names = array.dimension_names();
  if (!names.empty()) return names;
  names.resize(array.shape().size());
  const Json attributes = array.attributes();
  const Json* listed = attributes.find(kXarrayDimensions);
  // R and MATLAB write a list of one as its item.
  if (listed != nullptr && listed->if_string() != nullptr && names.size() == 1) {
    return {*listed->if_string()};
  }
  const Json::Array* items = listed != nullptr ? listed->if_array() : nullptr;
  if (items == nullptr || items->size() != names.size()) return names;
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if (const std::string* name = (*items)[axis].if_string()) names[axis] = *name;
  }
  return names;
}

Json dimension_names_to_json(const DimensionNames& names) {
  Json::Array items;
  for (const auto& name : names) items.push_back(name ? Json(*name) : Json());
  return Json::array(std::move(items));
}

}  // namespace blazarr
