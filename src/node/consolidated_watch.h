// Tells whether a group's consolidated metadata still lists a node.
//
// An array may exist only in consolidated metadata. Such an array has been erased when its entry is
// gone, and not when its own document is absent.
#pragma once

#include <memory>
#include <string>

#include "blazarr/store.h"
#include "node/latest.h"

namespace blazarr {

class ConsolidatedCatalog;

class ConsolidatedWatch {
 public:
  ConsolidatedWatch(std::string_view group, int zarr_format)
      : group_(group), zarr_format_(zarr_format), latest_(std::make_shared<Seen>()) {}

  // Reads the consolidated metadata on the first call, and again whenever it has changed.
  bool lists(Store& store, std::string_view path);

 private:
  // Either member may be null.
  struct Seen {
    std::shared_ptr<const Snapshot> version;
    std::shared_ptr<const ConsolidatedCatalog> consolidated;
  };

  std::string group_;
  int zarr_format_;
  Latest<Seen> latest_;
};

}  // namespace blazarr
