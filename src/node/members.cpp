#include "node/members.h"

#include <algorithm>

#include "base/surrogates.h"
#include "format/json_fields.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/key.h"

namespace blazarr {

std::vector<FoundNode> Catalog::descendants(std::string_view path,
                                            std::optional<int> max_depth) const {
  std::vector<FoundNode> found;
  std::vector<std::pair<std::string, int>> pending = {{std::string(path), 0}};
  while (!pending.empty()) {
    checkpoint();
    const auto [group, depth] = std::move(pending.back());
    pending.pop_back();
    for (FoundNode& child : children(group)) {
      if (child.documents->kind == NodeKind::kGroup && (!max_depth || depth < *max_depth) &&
          !leads_back(child.path)) {
        pending.emplace_back(child.path, depth + 1);
      }
      found.push_back(std::move(child));
    }
  }
  std::ranges::sort(found, {}, &FoundNode::path);
  return found;
}

std::shared_ptr<const NodeDocuments> StoreCatalog::find(std::string_view path) const {
  std::optional<NodeDocuments> node = find_node(store_, path, zarr_format_);
  if (!node) node = find_node(store_, path, zarr_format_ == 2 ? 3 : 2);
  if (!node) return nullptr;
  // Only the consolidated metadata of the group that was opened counts.
  node->document.erase(kConsolidatedField);
  return std::make_shared<NodeDocuments>(*std::move(node));
}

std::vector<FoundNode> StoreCatalog::children(std::string_view path) const {
  const std::vector<std::string> folders = store_.list_folder(path).folders;
  std::vector<FoundNode> found(folders.size());
  const auto load = [&](std::int64_t i) {
    found[i].path = join_path(path, folders[i]);
    found[i].documents = find(found[i].path);
  };
  IoScheduler(store_).for_each(std::ssize(folders), load, {.max_grain = 64});
  std::erase_if(found, [](const FoundNode& node) { return !node.documents; });
  return found;
}

bool StoreCatalog::leads_back(std::string_view path) const {
  if (!store_.is_link(path)) return false;
  const std::string target = store_.identity(path);
  while (!path.empty()) {
    path = parent_of(path);
    if (store_.identity(path) == target) return true;
  }
  return false;
}

ConsolidatedCatalog::ConsolidatedCatalog(std::string_view root, NamedNodes nodes, Watch watch)
    : watch_(std::move(watch)) {
  for (auto& [name, node] : nodes) {
    if (!is_valid_key(name)) {
      refuse_field(kConsolidatedField, "a path within the group", name_to_text(name));
    }
    const std::string path = join_path(root, name);
    nodes_.emplace(std::pair(std::string(parent_of(path)), path),
                   std::make_shared<NodeDocuments>(std::move(node)));
  }
}

std::shared_ptr<const NodeDocuments> ConsolidatedCatalog::find(std::string_view path) const {
  const auto found = nodes_.find({std::string(parent_of(path)), std::string(path)});
  return found == nodes_.end() ? nullptr : found->second;
}

std::vector<FoundNode> ConsolidatedCatalog::children(std::string_view path) const {
  std::vector<FoundNode> found;
  for (auto node = nodes_.lower_bound({std::string(path), ""});
       node != nodes_.end() && node->first.first == path; ++node) {
    found.push_back({.path = node->first.second, .documents = node->second});
  }
  return found;
}

std::string relative_path(std::string_view path, std::string_view group) {
  return std::string(group.empty() ? path : path.substr(std::min(group.size() + 1, path.size())));
}

}  // namespace blazarr
