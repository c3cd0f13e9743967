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
    // Without any summary.
    std::shared_ptr<const NodeDocuments> documents;
    // The group's own, or that of the group it was reached through. May be null.
    std::shared_ptr<const SummaryCatalog> summary;
  };

  // A group that is opened by its path, with its own summary.
  State(NodeHandle handle, NodeDocuments documents, std::optional<bool> use_consolidated);
  // One whose summary is at hand: by default a member of another group, with that group's.
  State(NodeHandle handle, Loaded loaded, std::optional<bool> use_consolidated = false);
  // Another handle to the same group.
  State(NodeHandle handle, const State& other);

  std::shared_ptr<const Loaded> loaded() const { return latest_.get(); }

  // May be null. A summary may be stale, so what can write never relies on one.
  std::shared_ptr<const SummaryCatalog> summary_in_use() const;
  // Where members are looked up.
  std::shared_ptr<const Catalog> catalog() const;

  // Its own. Throws `StoreError` if the stored group would not show a member of that format.
  int format_for_members() const;

  void reload();

 private:
  std::shared_ptr<const Loaded> checked(Loaded loaded) const;
  std::shared_ptr<const Loaded> with_summary(NodeDocuments documents) const;

  std::optional<bool> use_consolidated_;
  Latest<Loaded> latest_;
};

}  // namespace blazarr
