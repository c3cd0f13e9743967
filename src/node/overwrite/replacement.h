// Overwrites a node only once its successor is whole. Until then the old one can be read, even to
// make the new one, and a failure or a kill leaves it as it is.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

class Replacement {
 public:
  // These write nothing. The first gives null if there is no node to lose.
  static std::unique_ptr<Replacement> if_needed(const Location& target);
  static std::unique_ptr<Replacement> of(const Location& target);
  // The one that was begun last, or null if that has ended or cannot outlive its process.
  static std::unique_ptr<Replacement> resume(const Location& target);

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  virtual ~Replacement() = default;

  // Where to create the new node. It is in no hierarchy, so its format must be given.
  virtual Location staging() const = 0;
  // Whether the old node has gone, so that `commit` is all that is left to do.
  virtual bool is_moving() const = 0;

  // Throws if a node of that kind could not take the target's place.
  virtual void begin(NodeKind kind) = 0;
  // It cannot be interrupted. Throws `StoreError` if another replacement has begun since.
  virtual void commit() = 0;
  // Erases the new node, unless it is all there is by now.
  virtual void discard() = 0;

 protected:
  Replacement() = default;
};

}  // namespace blazarr
