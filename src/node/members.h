// Finds the nodes below a group.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "blazarr/store.h"
#include "format/consolidated.h"

namespace blazarr {

struct FoundNode {
  // The path is from the store's root.
  std::string path;
  std::shared_ptr<const NodeDocuments> documents;
};

// The source from which a group learns of the nodes below it. Paths are from the store's root.
class Catalog {
 public:
  virtual ~Catalog() = default;

  // Null if there is no such node.
  virtual std::shared_ptr<const NodeDocuments> find(std::string_view path) const = 0;
  virtual std::vector<FoundNode> children(std::string_view path) const = 0;
  // Whether `path` is a link to a folder above itself. Such a link is listed, but not entered.
  virtual bool leads_back(std::string_view /*path*/) const { return false; }

  // Sorted by path. `max_depth` is how many levels of subgroups to enter; all, if absent.
  std::vector<FoundNode> descendants(std::string_view path, std::optional<int> max_depth) const;
};

// Reads each node's own documents, in parallel.
class StoreCatalog final : public Catalog {
 public:
  // `zarr_format` is tried first.
  StoreCatalog(Store& store, int zarr_format) : store_(store), zarr_format_(zarr_format) {}

  std::shared_ptr<const NodeDocuments> find(std::string_view path) const override;
  std::vector<FoundNode> children(std::string_view path) const override;
  bool leads_back(std::string_view path) const override;

 private:
  Store& store_;
  int zarr_format_;
};

// Answers from the consolidated metadata of the group at `root`.
class ConsolidatedCatalog final : public Catalog {
 public:
  // Tells whether the consolidated metadata that is in the store now still lists a path.
  using Watch = std::function<bool(Store&, std::string_view)>;

  // Throws `MetadataError` for a name that is not a plain path.
  ConsolidatedCatalog(std::string_view root, NamedNodes nodes, Watch watch);

  const Watch& watch() const { return watch_; }

  std::shared_ptr<const NodeDocuments> find(std::string_view path) const override;
  std::vector<FoundNode> children(std::string_view path) const override;

 private:
  // The key is the parent's path and then the node's, so siblings are adjacent.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const NodeDocuments>> nodes_;
  Watch watch_;
};

// Returns `path` relative to `group`, which is a folder above it or the same path.
std::string relative_path(std::string_view path, std::string_view group);

}  // namespace blazarr
