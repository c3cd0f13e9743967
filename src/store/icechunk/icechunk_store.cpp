// A node at `a` has the key `a/zarr.json`, and an array's chunks are `a/c/0/1`.
#include "store/icechunk/icechunk_store.h"

#include <fmt/format.h>

#include <cerrno>
#include <set>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/json.h"
#include "store/contract.h"
#include "store/icechunk/manifest_cache.h"
#include "store/icechunk/repository.h"
#include "store/range/range_store.h"
#include "store/range/sorted_keys.h"

namespace blazarr::icechunk {
namespace {

// The fields of the schema's tables.
namespace of_snapshot {
constexpr int kId = 0, kNodes = 2;
}
namespace of_node {
constexpr int kId = 0, kPath = 1, kDocument = 2, kKind = 3, kData = 4;
constexpr std::uint8_t kArray = 1, kGroup = 2;
}  // namespace of_node
constexpr int kManifestsOfArray = 2;
namespace of_split {
constexpr int kManifest = 0, kExtents = 1;
}

constexpr std::string_view kDocumentName = "zarr.json";

struct Extent {
  std::uint32_t begin;
  std::uint32_t end;
};

// The part of an array that one manifest describes.
struct Split {
  std::span<const Extent> extents;
  ManifestCache::Slot* manifest;

  // Whether it may have a chunk whose index begins so.
  bool covers(ChunkIndex prefix) const {
    // The extents of an array without axes may be empty, or have one entry.
    for (std::size_t i = 0; i < std::min(prefix.size(), extents.size()); ++i) {
      if (prefix[i] < extents[i].begin || prefix[i] >= extents[i].end) return false;
    }
    return true;
  }
};

struct Node {
  // That of its document.
  std::string key;
  std::string_view id;
  std::string_view document;
  bool is_array = false;
  // Sorted by where they begin on the first axis.
  std::vector<Split> splits = {};
};

const std::string& key_of_node(const Node& node) { return node.key; }

std::uint32_t start_of(const Split& split) {
  return split.extents.empty() ? 0 : split.extents[0].begin;
}

// Icechunk does not keep consolidated metadata up to date, and its own readers ignore it.
Reference document_of(const Node& node, const std::shared_ptr<const MetadataFile>& file) {
  constexpr std::string_view kField = "consolidated_metadata";
  if (node.is_array || node.document.find(kField) == std::string_view::npos)
    return {bytes_of(node.document), file};
  Json document = Json::parse(node.document);
  document.erase(kField);
  const auto text = std::make_shared<std::string>(document.dump());
  return {bytes_of(*text), text};
}

class IcechunkStore final : public RangeStore {
 public:
  IcechunkStore(Repository repository, const std::string& snapshot,
                std::unique_ptr<ReferencedFiles> files)
      : RangeStore(
            fmt::format("{}|icechunk://{}",
                        join_path(repository.store()->name(), repository.key("")), snapshot),
            repository.store()->identity(repository.key("")) + '|' + snapshot + files->identity(),
            std::max(repository.store()->concurrency(), files->concurrency())),
        repository_(std::move(repository)),
        snapshot_(snapshot),
        manifests_(repository_.store(), repository_.key("manifests")),
        files_(std::move(files)) {
    Store& store = *repository_.store();
    const std::string key = repository_.key("snapshots/" + snapshot);
    file_ = MetadataFile::read(store, key, FileType::kSnapshot);
    if (!file_) throw StoreError(ENOENT, "the repository has no such snapshot", store.name(), key);
    located(store, key, [&] { read_nodes(file_->root()); });
  }

  const Repository& repository() const { return repository_; }
  const std::string& snapshot() const { return snapshot_; }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, name());
    FolderListing listing = list_sorted(nodes_, folder, key_of_node);
    if (const Node* node = node_at(folder); node != nullptr && !node->splits.empty()) {
      const bool is_scalar = find(join_path(folder, "c")).has_value();
      (is_scalar ? listing.keys : listing.folders).emplace_back("c");
    }
    std::vector<std::uint32_t> prefix;
    const Node* array = parse_chunk_key(folder, prefix);
    if (array == nullptr) return listing;
    std::set<std::pair<bool, std::uint32_t>> names;
    for (const Split& split : array->splits) {
      if (!split.covers(prefix)) continue;
      with_manifest(split, [&](const std::shared_ptr<const Manifest>& manifest) {
        manifest->list(array->id, prefix, [&](ChunkIndex index) {
          if (index.size() > prefix.size() && split.covers(index))
            names.emplace(index.size() == prefix.size() + 1, index[prefix.size()]);
        });
      });
    }
    for (const auto& [is_key, number] : names)
      (is_key ? listing.keys : listing.folders).push_back(std::to_string(number));
    return listing;
  }

 private:
  void read_nodes(const Table& root) {
    if (name_of(root.id(of_snapshot::kId)) != snapshot_) throw_damaged("it is another snapshot");
    const Table::List nodes = root.list(of_snapshot::kNodes);
    // Nodes could share their paths and lists, and so take far more memory than the file.
    std::uint64_t claimed = 0;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const Table node = nodes[i];
      const std::string_view path = node.text(of_node::kPath);
      if (!path.starts_with('/') || (path != "/" && !is_valid_key(path.substr(1))))
        throw_damaged("a node's path is not valid");
      const auto kind = node.number<std::uint8_t>(of_node::kKind);
      if (kind != of_node::kArray && kind != of_node::kGroup)
        throw UnsupportedError(fmt::format("Icechunk's kind of node number {}", kind));
      Node& added = nodes_.emplace_back(
          Node{join_path(path.substr(1), kDocumentName), node.id(of_node::kId, kNodeIdBytes),
               node.text(of_node::kDocument), kind == of_node::kArray});
      if (added.is_array)
        added.splits = read_splits(node.table(of_node::kData).list(kManifestsOfArray));
      claimed += path.size() + added.splits.size() * sizeof(std::uint32_t);
      if (claimed > file_->size()) throw_damaged("it lists more than it can hold");
    }
    sort_by_key(nodes_, key_of_node, &Node::id);
  }

  std::vector<Split> read_splits(const Table::List& list) {
    std::vector<Split> splits;
    splits.reserve(list.size());
    for (std::size_t i = 0; i < list.size(); ++i) {
      splits.push_back({list[i].items<Extent>(of_split::kExtents),
                        &manifests_.slot(name_of(list[i].id(of_split::kManifest)))});
    }
    std::ranges::sort(splits, {}, start_of);
    return splits;
  }

  const Node* node_with(std::string_view key) const {
    const auto found = first_from(nodes_, key, key_of_node);
    return found != nodes_.end() && found->key == key ? &*found : nullptr;
  }

  const Node* node_at(std::string_view path) const {
    return node_with(join_path(path, kDocumentName));
  }

  // Returns the array that has such a key or folder, or null.
  const Node* parse_chunk_key(std::string_view key, std::vector<std::uint32_t>& index) const {
    for (; !key.empty() && index.size() <= kMaxRank; key = parent_of(key)) {
      const std::string_view part = key.substr(key.rfind('/') + 1);
      if (part == "c") {
        std::ranges::reverse(index);
        const Node* node = node_at(parent_of(key));
        return node != nullptr && node->is_array ? node : nullptr;
      }
      const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(part);
      if (!number) break;
      index.push_back(*number);
    }
    return nullptr;
  }

  void with_manifest(const Split& split,
                     FunctionRef<void(const std::shared_ptr<const Manifest>&)> use) {
    const std::shared_ptr<const Manifest> manifest = manifests_.get(*split.manifest);
    try {
      use(manifest);
    } catch (Error& error) {
      error.locate(repository_.store()->name(), manifests_.key_of(*split.manifest));
      throw;
    }
  }

  std::optional<Reference> find(std::string_view key) override {
    if (key.ends_with(kDocumentName)) {
      const Node* node = node_with(key);
      return node != nullptr ? std::optional(document_of(*node, file_)) : std::nullopt;
    }
    std::vector<std::uint32_t> index;
    const Node* array = parse_chunk_key(key, index);
    if (array == nullptr) return std::nullopt;
    // The split that has the chunk is usually the last to begin at or before it.
    auto split =
        std::ranges::upper_bound(array->splits, index.empty() ? 0 : index[0], {}, start_of);
    while (split != array->splits.begin()) {
      if (!(--split)->covers(index)) continue;
      std::optional<ChunkRef> chunk;
      std::shared_ptr<const Manifest> owner;
      with_manifest(*split, [&](const std::shared_ptr<const Manifest>& manifest) {
        chunk = (owner = manifest)->find(array->id, index);
      });
      if (chunk) return reference_to(*chunk, owner);
    }
    return std::nullopt;
  }

  Reference reference_to(const ChunkRef& chunk, const std::shared_ptr<const Manifest>& owner) {
    if (chunk.bytes) return {bytes_of(*chunk.bytes), owner};
    if (!chunk.chunk.empty()) {
      return {.file = std::make_shared<SourceFile>(repository_.store(),
                                                   repository_.key("chunks/" + chunk.chunk), false),
              .range = chunk.range};
    }
    FileCheck check = {.etag = std::string(chunk.etag)};
    if (chunk.last_modified != 0)
      check.not_after = std::chrono::system_clock::from_time_t(chunk.last_modified);
    return {.file = files_->find(repository_.absolute(chunk.location),
                                 ReferencedFiles::Escapes::kInAllUrls),
            .range = chunk.range,
            .check = check};
  }

  Repository repository_;
  std::string snapshot_;
  // The nodes point into it.
  std::shared_ptr<const MetadataFile> file_;
  std::vector<Node> nodes_;
  ManifestCache manifests_;
  std::unique_ptr<ReferencedFiles> files_;
};

}  // namespace

std::shared_ptr<Store> open_repository(std::shared_ptr<Store> store, const std::string& folder,
                                       const IcechunkVersion& version,
                                       std::unique_ptr<ReferencedFiles> files) {
  Repository repository(std::move(store), folder);
  const std::string snapshot = repository.resolve(version);
  return std::make_shared<IcechunkStore>(std::move(repository), snapshot, std::move(files));
}

}  // namespace blazarr::icechunk

namespace blazarr {

std::optional<std::string> icechunk_snapshot(const Store& store) {
  const auto* own = dynamic_cast<const icechunk::IcechunkStore*>(&store);
  return own != nullptr ? std::optional(own->snapshot()) : std::nullopt;
}

std::optional<IcechunkRefs> icechunk_refs(const Store& store) {
  const auto* own = dynamic_cast<const icechunk::IcechunkStore*>(&store);
  if (own == nullptr) return std::nullopt;
  IcechunkRefs refs = own->repository().refs();
  refs.snapshot = own->snapshot();
  return refs;
}

}  // namespace blazarr
