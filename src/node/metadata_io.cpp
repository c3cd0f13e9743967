#include "node/metadata_io.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/bytes.h"
#include "base/text.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

void check_document_size(std::uint64_t size) {
  if (size <= kMaxDocumentSize) return;
  throw LimitError(fmt::format("{} of metadata is over the limit of {}", format_size(size),
                               format_size(kMaxDocumentSize)));
}

// Returns false if another writer came first.
bool try_edit(Transaction& transaction, FunctionRef<bool(Json&)> edit) {
  const std::shared_ptr<const Snapshot> current =
      transaction.current_for({.part = FirstRead::Part::kWhole, .size = kMaxDocumentSize});
  Json document;
  if (current) {
    check_document_size(current->size());
    std::string text(current->size(), '\0');
    const ReadRequest whole = {.into = std::as_writable_bytes(std::span(text))};
    if (!current->read({&whole, 1})) return false;
    document = Json::parse(text);
  }
  if (!edit(document)) return true;
  transaction.append(bytes_of(document_text(document)));
  return transaction.commit();
}

// `kind` chooses the key in v2. In v3 the document says the kind.
std::optional<NodeDocuments> read_node(Store& store, std::string_view path, int zarr_format,
                                       NodeKind kind) {
  NodeDocuments node = {.zarr_format = zarr_format, .kind = kind};
  const std::string key = join_path(path, document_key(zarr_format, kind));
  try {
    std::optional<ParsedDocument> stored = read_document(store, key);
    if (!stored) return {};
    node.document = std::move(stored->json);
    node.origin = std::move(stored->origin);
    if (zarr_format == 3) {
      node.kind = located(store, key, [&] { return parse_node_type(node.document); });
      if (node.document.find(kUnfinishedCopyField) != nullptr) {
        throw MetadataError("this is a copy that has not finished: resume or overwrite it",
                            store.name(), key);
      }
    } else if (auto attributes = read_document(store, join_path(path, kV2AttributesKey))) {
      node.v2_attributes = std::move(attributes->json);
    }
  } catch (const CancelledError&) {
    throw;
  } catch (const Error&) {
    node.error = std::current_exception();
  }
  return node;
}

std::string_view describe(std::optional<NodeKind> kind) {
  if (!kind) return "array or group";
  return kind == NodeKind::kArray ? "array" : "group";
}

}  // namespace

std::optional<StoredDocument> find_document(Store& store, std::string_view key) {
  try {
    return StoredDocument::read(store, key);
  } catch (const StoreError& error) {
    // A file in place of a folder of chunks is a fault, but a file is simply not a node.
    if (error.code() == ENOTDIR) return std::nullopt;
    throw;
  }
}

std::optional<ParsedDocument> read_document(Store& store, std::string_view key) {
  const std::optional<StoredDocument> stored = find_document(store, key);
  if (!stored) return {};
  return ParsedDocument{located(store, key, [&] { return Json::parse(stored->text); }),
                        stored->origin()};
}

std::string document_text(const Json& document) {
  std::string text = document.dump_ascii(2);
  if (text.size() > kMaxDocumentSize) text = document.dump_ascii();
  check_document_size(text.size());
  return text;
}

void edit_document(Store& store, std::string_view key, FunctionRef<bool(Json&)> edit) {
  located(store, key, [&] {
    while (!try_edit(*store.begin(key), edit)) checkpoint();
  });
}

bool create_document(Store& store, std::string_view key, std::string_view text) {
  const std::unique_ptr<Transaction> transaction = store.begin(key);
  if (transaction->current()) return false;
  transaction->append(bytes_of(text));
  return transaction->commit();
}

std::optional<NodeDocuments> find_node(Store& store, std::string_view path,
                                       std::optional<int> zarr_format) {
  if (zarr_format != 2) {
    std::optional<NodeDocuments> node = read_node(store, path, 3, NodeKind::kArray);
    if (node || zarr_format == 3) return node;
  }
  if (auto node = read_node(store, path, 2, NodeKind::kArray)) return node;
  return read_node(store, path, 2, NodeKind::kGroup);
}

NodeDocuments load_node(Store& store, std::string_view path, std::optional<int> zarr_format,
                        std::optional<NodeKind> kind) {
  std::optional<NodeDocuments> node = find_node(store, path, zarr_format);
  require_node(node ? &*node : nullptr, store, path, kind);
  return std::move(node).value();
}

NodeDocuments reload_node(Store& store, std::string_view path, int zarr_format, NodeKind kind) {
  std::optional<NodeDocuments> node = find_node(store, path, zarr_format);
  if (!node) return load_node(store, path, zarr_format == 2 ? 3 : 2, kind);
  require_node(&*node, store, path, kind);
  return *std::move(node);
}

void require_node(const NodeDocuments* node, const Store& store, std::string_view path,
                  std::optional<NodeKind> kind) {
  if (node == nullptr) {
    throw NodeNotFoundError(fmt::format("no Zarr {} is there", describe(kind)), store.name(), path);
  }
  if (node->error) std::rethrow_exception(node->error);
  if (kind && node->kind != kind) {
    throw NodeExistsError(node->kind,
                          kind == NodeKind::kArray ? "this is a group, not an array"
                                                   : "this is an array, not a group",
                          store.name(), path);
  }
}

}  // namespace blazarr
