// What the copies of a `Group` handle share.
#pragma once

#include <memory>

#include "node/latest.h"
#include "node/members.h"
#include "node/node_handle.h"

namespace blazarr {

class Group::State : public NodeHandle {
 public:
  struct Loaded {
    // The field that holds consolidated metadata has been removed.
    std::shared_ptr<const NodeDocuments> documents;
    // Loaded from this group, or from the group that it was reached through. It may be null.
    std::shared_ptr<const ConsolidatedCatalog> consolidated;
  };

  // Opens a group by its path, and loads its consolidated metadata.
  State(NodeHandle handle, NodeDocuments documents, std::optional<bool> use_consolidated);
  // Takes consolidated metadata that is loaded already, as a member does from its group.
  State(NodeHandle handle, Loaded loaded, std::optional<bool> use_consolidated = false);
  // Makes another handle to the same group.
  State(NodeHandle handle, const State& other);

  std::shared_ptr<const Loaded> loaded() const { return latest_.get(); }

  // Always null for a writable group, because consolidated metadata may be stale.
  std::shared_ptr<const ConsolidatedCatalog> consolidated_in_use() const;
  // Where members are looked up.
  std::shared_ptr<const Catalog> catalog() const;

  // Returns the group's format. Throws `StoreError` if the group has been replaced by one of the
  // other format, which would not show such a member.
  int format_for_members() const;

  void reload();

 private:
  std::shared_ptr<const Loaded> checked(Loaded loaded) const;
  std::shared_ptr<const Loaded> with_consolidated(NodeDocuments documents) const;

  std::optional<bool> use_consolidated_;
  Latest<Loaded> latest_;
};

}  // namespace blazarr
