// What the copies of a `Group` handle share.
#pragma once

#include <memory>

#include "node/consolidation.h"
#include "node/last_loaded.h"
#include "node/node_handle.h"

namespace blazarr {

class Group::State : public NodeHandle {
 public:
  // Throws if the group's document is invalid. `use_consolidated` holds for each reload.
  State(NodeHandle handle, LoadedGroup loaded, std::optional<bool> use_consolidated);

  std::shared_ptr<const LoadedGroup> loaded() const { return latest_.get(); }
  std::optional<bool> use_consolidated() const { return use_consolidated_; }

  // Always null for a writable group, because consolidated metadata may be stale.
  std::shared_ptr<const ConsolidatedCatalog> consolidated_in_use() const;
  // Where members are looked up.
  std::shared_ptr<const Catalog> catalog() const;

  // Returns the group's format. Throws `StoreError` if the group has been replaced by one of the
  // other format, which would not show such a member.
  int format_for_members() const;

  void reload();

 private:
  std::optional<bool> use_consolidated_;
  Latest<LoadedGroup> latest_;
};

}  // namespace blazarr
