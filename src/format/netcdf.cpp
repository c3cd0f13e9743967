#include "format/netcdf.h"

#include <algorithm>
#include <array>

#include "base/base64.h"
#include "format/data_type_json.h"

namespace blazarr {
namespace {

// netCDF shuffles its strings by the size of a pointer, which is what it holds in memory.
constexpr std::size_t kStringShuffleSize = 8;

bool has_netcdf_key(const Json& object) {
  return object.find("_nczarr_array") != nullptr || object.find("_NCZARR_ARRAY") != nullptr;
}

// Every version of netCDF writes these fields in this order, and other libraries put `chunks`
// before `dtype`. In the "pure Zarr" mode, nothing else marks an array as netCDF's.
bool has_netcdf_form(const Json& zarray) {
  constexpr std::array<std::string_view, 8> kFields = {
      "zarr_format", "shape", "dtype", "chunks", "fill_value", "order", "compressor", "filters"};
  const Json::Object* members = zarray.if_object();
  return has_netcdf_key(zarray) || (members != nullptr && members->size() >= kFields.size() &&
                                    std::ranges::equal(std::span(*members).first(kFields.size()),
                                                       kFields, {}, &Json::Member::first));
}

// The `elementsize` of a shuffle, or null. netCDF allows one, as a filter or as the compressor.
template <class MaybeConstJson>
MaybeConstJson* shuffle_size(MaybeConstJson& zarray) {
  const auto is_shuffle = [](const Json& codec) {
    const Json* id = codec.find("id");
    return id != nullptr && *id == Json("shuffle");
  };
  if (auto* filters = zarray.find("filters"); filters != nullptr && filters->if_array()) {
    const auto found = std::ranges::find_if(*filters->if_array(), is_shuffle);
    if (found != filters->if_array()->end()) return found->find("elementsize");
  }
  auto* compressor = zarray.find("compressor");
  return compressor != nullptr && is_shuffle(*compressor) ? compressor->find("elementsize")
                                                          : nullptr;
}

// netCDF writes a text fill value as its characters instead of base64, and a digit as a number.
// Real base64, as in a copy of the array, is told apart by being longer than the element.
void translate_text_fill(Json& fill, const DataType& dtype) {
  const bool is_digit = fill.if_number() != nullptr && fill.to_int() != 0;
  const std::string* text = is_digit ? &fill.if_number()->text : fill.if_string();
  if (text == nullptr || text->empty() || text->size() > dtype.size()) return;
  std::string element = *text;
  element.resize(dtype.size());
  fill = to_base64(element);
}

}  // namespace

bool has_netcdf_attribute(const Json& v2_attributes) { return has_netcdf_key(v2_attributes); }

bool may_hide_netcdf(const NodeDocuments& node) {
  const Json* size = node.zarr_format == 2 ? shuffle_size(node.document) : nullptr;
  return size != nullptr && *size == Json(0) && !has_netcdf_form(node.document) &&
         !has_netcdf_attribute(node.v2_attributes);
}

void translate_netcdf(Json& zarray, bool has_attribute) {
  Json* const type = zarray.find("dtype");
  Json* const size = shuffle_size(zarray);
  const bool has_form = has_netcdf_form(zarray);
  // Up to netCDF 4.9 the number is in quotes, which numcodecs neither writes nor reads.
  const bool has_quoted_zero = size != nullptr && *size == Json("0");
  if (!has_form && !has_attribute && !has_quoted_zero) return;
  if (type == nullptr || type->if_string() == nullptr || *type == Json("|O")) return;

  // netCDF's `char` has one byte. It is written as U1 up to 4.9.0, and as >S1 since then.
  const bool is_old_char = has_form && (*type == Json("<U1") || *type == Json(">U1"));
  if (is_old_char) *type = ">S1";
  const DataType dtype = data_type_from_json(*type, 2);
  const bool is_text = dtype.kind() == DataType::Kind::kFixedBytes;
  const bool is_string = is_text && (dtype.size() > 1 || (has_form && *type == Json("|S1")));
  if (size != nullptr && (has_quoted_zero || *size == Json(0))) {
    *size = is_string ? kStringShuffleSize : dtype.size();
  }
  if (Json* fill = zarray.find("fill_value"); fill != nullptr && is_text) {
    translate_text_fill(*fill, dtype);
  }
}

}  // namespace blazarr
