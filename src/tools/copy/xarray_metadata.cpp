#include "tools/copy/xarray_metadata.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "format/cf_attributes.h"
#include "format/fill_value.h"

namespace blazarr {
namespace {

using enum DataType::Kind;

// NCZarr's names are paths, and have moved between its versions.
const Json* nczarr_dimensions(const NodeDocuments& documents) {
  for (const Json* place : {&documents.document, &documents.v2_attributes}) {
    for (const std::string_view field : {"_NCZARR_ARRAY", "_nczarr_array"}) {
      const Json* array = place->find(field);
      if (array == nullptr) continue;
      const Json* names = array->find("dimrefs");
      return names != nullptr ? names : array->find("dimension_references");
    }
  }
  return nullptr;
}

bool is_hidden_in_v2(const Json::Member& attribute) {
  return lower_case(attribute.first).starts_with("_nc") || attribute.first == kXarrayDimensions;
}

// Applies `change` to a float, or to both parts of a complex number.
Json for_floats(Json value, const DataType& dtype, Json (*change)(const Json&)) {
  if (dtype.kind() == kFloat) return change(value);
  if (dtype.kind() == kComplex && value.if_array() != nullptr) {
    for (Json& part : *value.if_array()) part = change(part);
  }
  return value;
}

// xarray fails on a `_FillValue` of any other type.
bool can_be_masked_in_v3(const DataType& dtype) {
  constexpr std::array kKinds = {kBool,    kInt,        kUint,       kFloat,
                                 kComplex, kFixedBytes, kFixedUtf32, kString};
  return std::ranges::find(kKinds, dtype.kind()) != kKinds.end();
}

std::optional<std::string> mask_attribute(const Json& attributes, const DataType& dtype) {
  const Json* mask = attributes.find(cf::kFillValue);
  if (mask == nullptr || mask->is_null()) return {};
  try {
    return element_from_json(for_floats(*mask, dtype, cf::unpack_double), dtype);
  } catch (const MetadataError&) {
    return {};  // No element equals it, so it masks nothing, and stays an attribute.
  }
}

bool is_masked_anyway(std::string_view element, const DataType& dtype) {
  if (dtype.kind() == kDatetime || dtype.kind() == kTimedelta) {
    return element == default_element(dtype);
  }
  return dtype.kind() == kFloat && element_to_json(element, dtype, 2) == Json("NaN");
}

void to_v3(const ArrayMetadata& source, const DimensionNames& dimensions, ArrayOptions& target) {
  target.dimension_names = dimensions;
  std::erase_if(*target.attributes.if_object(), is_hidden_in_v2);
  const DataType& dtype = source.dtype;
  const auto mask =
      source.fill_value ? source.fill_value : mask_attribute(target.attributes, dtype);
  if (!mask || !can_be_masked_in_v3(dtype)) return;
  const int spelling = dtype.kind() == kFixedBytes ? 3 : 2;
  target.attributes.set(
      cf::kFillValue, for_floats(element_to_json(*mask, dtype, spelling), dtype, cf::pack_double));
}

void to_v2(const ArrayMetadata& source, const DimensionNames& dimensions, ArrayOptions& target) {
  target.attributes.set(kXarrayDimensions, dimension_names_to_json(dimensions));
  if (const auto mask = mask_attribute(target.attributes, source.dtype)) {
    target.fill_value = element_to_json(*mask, source.dtype);
    target.attributes.erase(cf::kFillValue);
  } else if (!is_masked_anyway(source.fill_value.value_or(""), source.dtype)) {
    target.fill_value = Json();
  }
}

}  // namespace

std::optional<DimensionNames> dimensions_of(const NodeDocuments& documents,
                                            const ArrayMetadata& metadata) {
  if (metadata.zarr_format == 3) {
    if (metadata.dimension_names.empty()) return {};
    return metadata.dimension_names;
  }
  const Json* own = documents.v2_attributes.find(kXarrayDimensions);
  const Json* list = own != nullptr ? own : nczarr_dimensions(documents);
  if (own != nullptr && own->if_string() != nullptr && metadata.shape.size() == 1) {
    return DimensionNames{*own->if_string()};
  }
  if (list == nullptr || list->if_array() == nullptr) return {};
  DimensionNames names;
  for (const Json& item : *list->if_array()) {
    const std::string* name = item.if_string();
    if (name == nullptr && !item.is_null()) return {};
    names.emplace_back();
    if (name != nullptr) names.back() = own != nullptr ? *name : name->substr(name->rfind('/') + 1);
  }
  if (names.size() != metadata.shape.size()) return {};
  return names;
}

void translate_for_xarray(const ArrayMetadata& source, const DimensionNames& dimensions,
                          ArrayOptions& target) {
  (source.zarr_format == 2 ? to_v3 : to_v2)(source, dimensions, target);
}

}  // namespace blazarr
