#include "node/consolidated_watch.h"

#include "node/consolidation.h"
#include "node/metadata_io.h"

namespace blazarr {

bool ConsolidatedWatch::lists(Store& store, std::string_view path) {
  if (const auto seen = latest_.get(); !seen->version || !seen->version->is_current()) {
    latest_.reload([&] {
      // The version is taken first, so that a change during the load causes another load.
      auto next = std::make_shared<Seen>();
      next->version = store.open(consolidated_key(group_, zarr_format_));
      if (std::optional<NodeDocuments> group = find_node(store, group_, zarr_format_)) {
        next->consolidated = load_consolidated(store, group_, *group);
      }
      return next;
    });
  }
  const auto seen = latest_.get();
  return seen->consolidated && seen->consolidated->find(path);
}

}  // namespace blazarr
