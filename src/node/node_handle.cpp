#include "node/node_handle.h"

#include "engine/cache/chunk_cache.h"
#include "node/consolidation.h"
#include "node/metadata_io.h"

namespace blazarr {

void NodeHandle::forget_cached() const {
  if (cache_) state_of(*cache_).forget_folder(store().identity(path()));
}

void NodeHandle::require_writable() const {
  if (read_only_) throw ReadOnlyError("it is open read-only", store().name(), path());
}

void NodeHandle::store_attributes(int zarr_format, NodeKind kind,
                                  const std::function<void(Json&)>& edit) const {
  require_writable();
  const auto edited = [&](const Json* stored) {
    Json attributes = as_attributes(stored);
    edit(attributes);
    return as_attributes(&attributes);
  };
  // Attributes must not bring back a node that has been erased.
  if (zarr_format == 2) load_node(store(), path(), 2, kind);
  const std::string key = join_path(path(), zarr_format == 2 ? kV2AttributesKey : kV3Key);
  edit_document(store(), key, [&](Json& document) {
    if (zarr_format == 2) {
      document = edited(&document);
    } else {
      if (document.is_null()) require_node(nullptr, store(), path(), kind);
      document.set("attributes", edited(document.find("attributes")));
    }
    return true;
  });
  update_consolidated_above(store(), path(), zarr_format);
}

void check_format_option(std::optional<int> zarr_format) {
  if (!zarr_format || zarr_format == 2 || zarr_format == 3) return;
  throw ArgumentError("zarr_format must be 2 or 3, not " + std::to_string(*zarr_format));
}

}  // namespace blazarr
