// An array may exist only in a consolidated summary. Having no document of its own then does not
// mean that it was erased: having no entry does.
#pragma once

#include <memory>
#include <string>

#include "blazarr/store.h"
#include "node/latest.h"

namespace blazarr {

class SummaryCatalog;

// Follows the summary of one group. It is read when first asked for, and again after a change.
class ConsolidatedWatch {
 public:
  ConsolidatedWatch(std::string_view group, int zarr_format)
      : group_(group), zarr_format_(zarr_format), latest_(std::make_shared<Seen>()) {}

  // Whether the summary, as it is stored now, has the node at `path`.
  bool lists(Store& store, std::string_view path);

 private:
  // Either may be null.
  struct Seen {
    std::shared_ptr<const Snapshot> version;
    std::shared_ptr<const SummaryCatalog> summary;
  };

  std::string group_;
  int zarr_format_;
  Latest<Seen> latest_;
};

}  // namespace blazarr
