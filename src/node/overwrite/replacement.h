// Overwrites a node only once its successor is whole.
//
// Until then the old node can be read, even to compute the new one, and a failure or a kill leaves
// it as it is. The new node is built in the staging folder, `<target>/.blazarr-new`. If the target
// is a link, that folder is beside it.
//
// 1. `begin` writes a random token to the key `owner` in the staging folder, and erases what
//    earlier owners left there. Only the latest replacement to begin can commit.
// 2. The caller builds the new node in `<staging folder>/<token>`.
// 3. `commit` syncs the new chunks, so that a power cut cannot lose both nodes. It checks that
//    `owner` still has its token, erases the old node, and changes `owner` to "<token> moving".
// 4. It moves the keys into place: first the documents of groups, then all chunks, then the
//    documents of arrays, and last the consolidated metadata. Meanwhile each array has the marker
//    of erase_node.h, so no reader sees an array with only some of its chunks.
// 5. It updates the consolidated metadata above, and removes the staging folder.
//
// A kill in step 4 leaves the new node's keys in two places. `resume` finds the token, and its
// `commit` moves the rest. In a local store, a lock keeps other replacements out of step 1, and
// out of steps 3 to 5 from the check of the owner on.
//
// A store that holds only whole Zarr nodes, such as Icechunk, cannot have a staging folder. There
// the node is built in a local temporary folder, and `commit` erases the old node and uploads the
// new one. That cannot be resumed.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

class Replacement {
 public:
  // None of these three writes anything.
  static std::unique_ptr<Replacement> create(const Location& target);
  // Returns null if there is no node at `target`.
  static std::unique_ptr<Replacement> if_needed(const Location& target);
  // Returns the replacement that began last, or null if none is unfinished and can be resumed.
  static std::unique_ptr<Replacement> resume(const Location& target);

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  virtual ~Replacement() = default;

  // Where to create the new node. It is in no hierarchy, so its format must be given.
  virtual Location staging() const = 0;
  // Whether the old node has gone, so that `commit` is all that is left to do.
  bool is_moving() const { return is_moving_; }

  // Throws if a node of that kind could not take the target's place.
  virtual void begin(NodeKind kind) = 0;
  // Throws `StoreError` if another replacement has begun since. Once it starts to erase the old
  // node, it cannot be interrupted.
  virtual void commit() = 0;
  // Erases the new node, unless the old node has gone.
  virtual void discard() = 0;

 protected:
  Replacement(Location target, bool is_moving)
      : target_(std::move(target)), is_moving_(is_moving) {}

  Location target_;
  bool is_moving_;
};

// The replacement for a store that holds only whole nodes. Destroying it removes its temporary
// folder, unless an upload has failed.
std::unique_ptr<Replacement> make_upload_replacement(const Location& target);

}  // namespace blazarr
