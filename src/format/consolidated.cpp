#include "format/consolidated.h"

#include <algorithm>

#include "base/surrogates.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

Json::Object& entries_of(Json& consolidated) {
  as_object(required_field(consolidated, "metadata"), "metadata");
  return *consolidated.find("metadata")->if_object();
}

struct V2Key {
  std::string_view node;
  std::string_view document;
};

V2Key split_v2_key(std::string_view key) {
  const std::size_t slash = key.rfind('/');
  if (slash == std::string_view::npos) return {.node = {}, .document = key};
  return {.node = key.substr(0, slash), .document = key.substr(slash + 1)};
}

NamedNodes parse_v2_entries(Json::Object& entries) {
  NamedNodes nodes;
  for (auto& [key, value] : entries) {
    const auto [name, document] = split_v2_key(key);
    if (name.empty() || (document != kV2ArrayKey && document != kV2GroupKey)) continue;
    // As in a folder that has both, the array wins.
    if (document == kV2GroupKey && nodes.contains(name)) continue;
    nodes[std::string(name)] = {
        .zarr_format = 2,
        .kind = document == kV2ArrayKey ? NodeKind::kArray : NodeKind::kGroup,
        .document = std::move(value)};
  }
  for (auto& [key, value] : entries) {
    const auto [name, document] = split_v2_key(key);
    const auto node = document == kV2AttributesKey ? nodes.find(name) : nodes.end();
    if (node != nodes.end()) node->second.v2_attributes = std::move(value);
  }
  return nodes;
}

NamedNodes parse_v3_entries(Json::Object& entries) {
  NamedNodes nodes;
  for (auto& [name, value] : entries) {
    const Json* type = value.find("node_type");
    const bool is_group = type != nullptr && *type == Json("group");
    value.erase(kConsolidatedField);
    nodes[name] = {.kind = is_group ? NodeKind::kGroup : NodeKind::kArray,
                   .document = std::move(value)};
  }
  return nodes;
}

void add_entries(Json::Object& entries, int zarr_format, const std::string& name,
                 NodeDocuments node) {
  if (zarr_format == 3) {
    // To zarr-python, this says that the group's members are among the entries.
    if (node.kind == NodeKind::kGroup) node.document.set(kConsolidatedField, empty_consolidated(3));
    entries.emplace_back(name, std::move(node.document));
    return;
  }
  const auto add = [&](std::string_view key, Json& document) {
    entries.emplace_back((name.empty() ? name : name + '/') + std::string(key),
                         std::move(document));
  };
  add(document_key(2, node.kind), node.document);
  if (!node.v2_attributes.is_null()) add(kV2AttributesKey, node.v2_attributes);
}

}  // namespace

NamedNodes parse_consolidated(Json consolidated, int zarr_format) {
  Json::Object& entries = entries_of(consolidated);
  for (Json::Member& entry : entries) entry.first = name_from_text(entry.first);
  return zarr_format == 2 ? parse_v2_entries(entries) : parse_v3_entries(entries);
}

Json* find_v3_consolidated(Json& document) {
  Json* consolidated = document.find(kConsolidatedField);
  const Json* kind = consolidated != nullptr ? consolidated->find("kind") : nullptr;
  return kind != nullptr && *kind == Json("inline") ? consolidated : nullptr;
}

Json empty_consolidated(int zarr_format) {
  if (zarr_format == 2) {
    return Json::object({{"metadata", Json::object()}, {"zarr_consolidated_format", 1}});
  }
  return Json::object(
      {{"kind", "inline"}, {"must_understand", false}, {"metadata", Json::object()}});
}

void remove_from_consolidated(Json& consolidated, int zarr_format, std::string_view name,
                              bool descendants) {
  const std::string text = name_to_text(name);
  const std::string prefix = text + '/';
  std::erase_if(entries_of(consolidated), [&](const Json::Member& entry) {
    const std::string_view node =
        zarr_format == 2 ? split_v2_key(entry.first).node : std::string_view(entry.first);
    return node == text || (descendants && node.starts_with(prefix));
  });
}

void add_to_consolidated(Json& consolidated, int zarr_format, NamedNodes nodes) {
  Json::Object& entries = entries_of(consolidated);
  for (auto& [name, node] : nodes) {
    add_entries(entries, zarr_format, name_to_text(name), std::move(node));
  }
  // Older versions of zarr-python need the members of a group to be adjacent.
  std::ranges::sort(entries, {}, [](const Json::Member& entry) {
    return std::pair(std::ranges::count(entry.first, '/'), std::string_view(entry.first));
  });
}

}  // namespace blazarr
