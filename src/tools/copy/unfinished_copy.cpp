#include "tools/copy/unfinished_copy.h"

#include <cerrno>

#include "base/text.h"
#include "engine/cache/invalidation.h"
#include "format/json_fields.h"
#include "node/consolidation.h"
#include "node/erase_node.h"
#include "node/members.h"
#include "node/metadata_io.h"
#include "os/paths.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

// The partial `.npy` file is named like a chunk, so that overwriting an unfinished copy erases it.
constexpr std::string_view kNpyKey = "0";

Json to_json(const CopyRecord& record) {
  return Json::object({{"must_understand", true},
                       {"source", printable(record.source)},
                       {"contents", record.contents},
                       {"plan", record.plan},
                       {"memory", record.memory},
                       {"run", record.run},
                       {"prepared", record.prepared},
                       {"joined", record.joined},
                       {"done", record.done},
                       {"synced", record.synced},
                       {"boot", record.boot}});
}

// Returns nothing unless the document is the placeholder of a copy's root.
std::optional<CopyRecord> record_in(const Json& document) {
  const Json* json = document.find(kUnfinishedCopyField);
  if (json == nullptr || json->find("plan") == nullptr) return {};
  const auto text = [&](std::string_view name) {
    return as_string(required_field(*json, name), name);
  };
  const auto size = [&](std::string_view name) {
    return as_size(required_field(*json, name), name, 0);
  };
  const auto flag = [&](std::string_view name) {
    return required_field(*json, name) == Json(true);
  };
  return CopyRecord{.source = text("source"),
                    .contents = text("contents"),
                    .plan = text("plan"),
                    .memory = static_cast<std::uint64_t>(size("memory")),
                    .run = text("run"),
                    .prepared = flag("prepared"),
                    .joined = flag("joined"),
                    .done = size("done"),
                    .synced = json->find("synced") != nullptr ? size("synced") : 0,
                    .boot = json->find("boot") != nullptr ? text("boot") : ""};
}

NodeDocuments placeholder(NodeKind kind, Json field = Json::object({{"must_understand", true}})) {
  return {.kind = kind,
          .document = Json::object({{"zarr_format", 3},
                                    {"node_type", kind == NodeKind::kArray ? "array" : "group"},
                                    {std::string(kUnfinishedCopyField), std::move(field)}})};
}

bool is_placeholder(const std::optional<NodeDocuments>& node) {
  return node && node->document.find(kUnfinishedCopyField) != nullptr;
}

// People expect `cp a.zarr backups/`, which copies into the folder. Here the folder itself would
// become the copy, with the stores in it as members, and a later overwrite would erase them.
void refuse_folder_of_stores(Store& store, std::string_view path) {
  if (find_node(store, path)) return;
  for (const FoundNode& child : StoreCatalog(store, 3).children(path)) {
    // Skips a folder that cannot be read, such as `lost+found`.
    if (child.documents->document.is_null()) continue;
    throw StoreError(EEXIST,
                     "the folder holds other Zarr data, such as '" +
                         relative_path(child.path, path) + "': name a new place inside it",
                     store.name(), path);
  }
}

}  // namespace

UnfinishedCopy::UnfinishedCopy(const Location& target)
    : npy_path_(npy_path(target)),
      home_(npy_path_ ? Location(local_store(*npy_path_ + ".partial", target.store->read_only()))
                      : target) {}

std::shared_ptr<NpyStore> UnfinishedCopy::bind_npy(const DataType& dtype, const Shape& shape) {
  return npy_ = std::make_shared<NpyStore>(join_path(store().name(), kNpyKey), dtype, shape);
}

std::optional<CopyRecord> UnfinishedCopy::read_record() const {
  const std::optional<NodeDocuments> root = find_node(store(), home_.path, 3);
  if (!root) return {};
  try {
    // A store that fails must not pass for one with nothing to resume.
    if (root->error) std::rethrow_exception(root->error);
  } catch (const MetadataError&) {
    return located(store(), home_.path, [&] { return record_in(root->document); });
  }
  return {};
}

void UnfinishedCopy::edit_record(std::string_view run, FunctionRef<void(CopyRecord&)> edit) const {
  edit_document(store(), join_path(home_.path, kV3Key), [&](Json& document) {
    std::optional<CopyRecord> record = record_in(document);
    if (!record || (!run.empty() && record->run != run)) {
      throw StoreError(EBUSY, "the copy was erased, or another has taken its place");
    }
    const Json before = to_json(*record);
    edit(*record);
    document.set(kUnfinishedCopyField, to_json(*record));
    return to_json(*record) != before;
  });
}

void UnfinishedCopy::check_no_file() const {
  if (npy_path_ && name_exists(*npy_path_)) {
    throw NodeExistsError(NodeKind::kArray, "the file exists already", *npy_path_, "");
  }
}

void UnfinishedCopy::start(std::span<const TargetNode> nodes, const CopyRecord& record,
                           bool overwrite) const {
  if (!overwrite) check_no_file();
  refuse_folder_of_stores(store(), home_.path);
  const NodeDocuments& root = nodes.front().documents;
  if (!overwrite && is_placeholder(find_node(store(), home_.path, 3))) {
    throw NodeExistsError(root.kind,
                          "a copy that has not finished is there: resume or overwrite it",
                          store().name(), home_.path);
  }
  store_new_node(home_, check_ancestry(home_, {}), root.zarr_format,
                 placeholder(root.kind, to_json(record)), overwrite);
}

void UnfinishedCopy::prepare(std::span<const TargetNode> nodes) const {
  if (npy_) npy_->create_file();
  for_each_member(nodes, [&](const TargetNode& node) {
    if (is_placeholder(find_node(store(), node.path, 3))) return;
    store_new_node({home_.store, node.path}, {}, 3, placeholder(node.documents.kind), false);
  });
}

void UnfinishedCopy::check_prepared(std::span<const TargetNode> nodes) const {
  for_each_member(nodes, [&](const TargetNode& node) { check_exists(node.path); });
}

void UnfinishedCopy::publish(std::span<const TargetNode> nodes, std::string_view run,
                             bool consolidate) const {
  edit_record(run, [](CopyRecord&) {});
  if (npy_) {
    npy_->publish(npy_path_.value_or(""));
    store().erase(kV3Key);
    remove_if_empty(store().name());
    return;
  }
  const FolderInvalidation change(store(), home_.path);
  check_prepared(nodes);
  for_each_member(nodes, [&](const TargetNode& node) { publish_node(node); });
  publish_node(nodes.front());
  const NodeDocuments& root = nodes.front().documents;
  if (consolidate) store_consolidated(store(), home_.path, root.zarr_format);
  add_tree_to_consolidated_above(store(), home_.path, root);
}

void UnfinishedCopy::create_scratch(std::string_view path) const {
  store().put(join_path(path, kV3Key), document_text(placeholder(NodeKind::kArray).document));
}

void UnfinishedCopy::erase_scratch(std::string_view path) const {
  // A file system makes the removal of a large file that was just written wait for the disk.
  constexpr int kDiskConcurrency = 16;
  if (local_context(store())) {
    const std::vector<std::string> keys = store().list_folder(path).keys;
    parallel_for(std::ssize(keys), {.io_concurrency = kDiskConcurrency},
                 [&](std::int64_t i, std::int64_t) {
                   store().erase(join_path(path, keys[i]), Transaction::Contents::kNewChunks);
                 });
  }
  store().erase_folder(path);
}

void UnfinishedCopy::check_exists(std::string_view path) const {
  if (find_node(store(), path)) return;
  throw StoreError(ENOENT, "part of the unfinished copy was erased, so it must be overwritten",
                   store().name(), path);
}

void UnfinishedCopy::publish_node(const TargetNode& node) const {
  const NodeDocuments& documents = node.documents;
  const auto put = [&](std::string_view key, const Json& document) {
    store().put(join_path(node.path, key), document_text(document));
  };
  if (documents.zarr_format == 3) return put(kV3Key, documents.document);
  put(kV2AttributesKey, documents.attributes());
  put(document_key(2, documents.kind), documents.document);
  store().erase(join_path(node.path, kV3Key));
}

void UnfinishedCopy::for_each_member(std::span<const TargetNode> nodes,
                                     FunctionRef<void(const TargetNode&)> visit) const {
  IoScheduler(store()).for_each(std::ssize(nodes) - 1,
                                [&](std::int64_t i) { visit(nodes[i + 1]); });
}

}  // namespace blazarr
