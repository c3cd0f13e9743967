// Admits requests under three limits: the store's `concurrency`, the window of the link to its
// server, and one for the whole process. A forked child starts afresh.
#pragma once

#include <string>

#include "base/function_ref.h"
#include "store/http/link_state.h"

namespace blazarr::remote {

// Calls `use` on the state of the link to `server`, under the lock that guards all of them.
void with_link(const std::string& server, FunctionRef<void(LinkState&)> use);

// The right to have one request in flight.
class RequestSlot {
 public:
  // Waits its turn, and can be interrupted meanwhile. At most `limit` slots have the same `owner`.
  RequestSlot(const std::string& server, const void* owner, int limit);
  RequestSlot(const RequestSlot&) = delete;
  RequestSlot& operator=(const RequestSlot&) = delete;
  ~RequestSlot();

  // Tells the link how the request went.
  void note_success() const;
  void note_throttled() const;

  struct Link;
  struct Table;

 private:
  Table& table_;
  Link* link_ = nullptr;
  const void* owner_;
  LinkState::Clock::time_point began_;
};

}  // namespace blazarr::remote
