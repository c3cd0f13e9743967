#include "tools/copy/ome_conversion.h"

#include "format/ome.h"
#include "store/key.h"

namespace blazarr {

OmeConversion::OmeConversion(const Store& store, std::span<const ScannedNode> nodes,
                             std::optional<int> zarr_format)
    : zarr_format_(zarr_format.value_or(0)) {
  for (const auto& [path, documents, is_only_consolidated] : nodes) {
    if (!zarr_format || documents->kind != NodeKind::kGroup ||
        documents->zarr_format == zarr_format) {
      continue;
    }
    const Json attributes = documents->attributes();
    const Json* plate = ome_fields(attributes).find("plate");
    is_ome_ |= plate != nullptr && plate->find("wells") != nullptr;
    const int format = documents->zarr_format;
    for (const Image& image :
         located(store, path, [&] { return images_of_format(attributes, format); })) {
      is_ome_ = true;
      Json::Array names;
      for (const ImageAxis& axis : image.axes) names.emplace_back(axis.name);
      for (const ImageLevel& level : image.levels) levels_[join_path(path, level.path)] = names;
    }
  }
}

Json OmeConversion::group_attributes(const ScannedNode& group) const {
  Json attributes = group.documents->attributes();
  if (!is_ome_) return attributes;
  // A root has no name to tell by.
  if (group.path.empty() && attributes.if_object()->size() == 1)
    return ome_attributes_for(zarr_format_, std::move(attributes), "labels");
  return ome_attributes_for(zarr_format_, std::move(attributes),
                            std::string_view(group.path).substr(group.path.rfind('/') + 1));
}

void OmeConversion::adapt_array(const ScannedNode& array, Json& document) const {
  const auto level = levels_.find(array.path);
  if (level == levels_.end()) return;
  if (zarr_format_ == 2) {
    document.set("dimension_separator", "/");
  } else {
    document.set("dimension_names", Json::array(level->second));
  }
}

}  // namespace blazarr
