#include "format/node_documents.h"

#include "format/json_fields.h"

namespace blazarr {

Json NodeDocuments::attributes() const {
  return as_attributes(zarr_format == 2 ? &v2_attributes : document.find("attributes"));
}

void check_zarr_format(const Json& document, int zarr_format) {
  as_object(document, "metadata");
  const Json& stated = required_field(document, "zarr_format");
  // MATLAB puts a group's format in quotes.
  if (unquoted(unboxed(stated)).to_int() != zarr_format) {
    refuse_field("zarr_format", std::to_string(zarr_format), stated);
  }
}

NodeKind parse_node_type(const Json& v3_document) {
  as_object(v3_document, "metadata");
  const Json& type = unboxed(required_field(v3_document, "node_type"));
  if (type == Json("array")) return NodeKind::kArray;
  if (type != Json("group")) refuse_field("node_type", R"("array" or "group")", type);
  return NodeKind::kGroup;
}

void check_group_document(const Json& document, int zarr_format) {
  check_zarr_format(document, zarr_format);
  if (zarr_format == 2) return;
  check_known_fields(document, {"zarr_format", "node_type", "attributes", kConsolidatedField});
}

Json as_attributes(const Json* attributes) {
  if (attributes == nullptr || attributes->is_null() || *attributes == Json::array()) {
    return Json::object();
  }
  return Json::object(as_object(*attributes, "attributes"));
}

}  // namespace blazarr
