#include "store/http/request_slot.h"

#include <algorithm>
#include <list>
#include <map>

#include "base/mutex.h"
#include "os/fork.h"
#include "os/limits.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"

namespace blazarr::remote {

struct RequestSlot::Link {
  LinkState state;
  int in_flight = 0;
  int waiting = 0;
};

struct RequestSlot::Table {
  struct Waiter {
    Link* link = nullptr;
    const void* owner = nullptr;
    int limit = 0;
    bool is_admitted = false;
    CondVar admitted;
  };

  Link& link_to(const std::string& server) REQUIRES(mutex) {
    constexpr std::size_t kMostLinks = 1024;
    if (links.size() >= kMostLinks && !links.contains(server)) {
      std::erase_if(
          links, [](const auto& link) { return link.second.in_flight + link.second.waiting == 0; });
    }
    return links[server];
  }

  void admit(Waiter& waiter) REQUIRES(mutex) {
    ++in_flight;
    ++waiter.link->in_flight;
    ++in_flight_by_owner[waiter.owner];
    waiter.is_admitted = true;
    waiter.admitted.notify_one();
  }

  void admit_those_that_fit() REQUIRES(mutex) {
    // A call that a signal handler has interrupted may hold a slot, and stands still meanwhile.
    const int extra = is_call_interrupted() ? 1 : 0;
    for (Waiter& waiter : waiters) {
      if (in_flight >= most_in_flight + extra) return;
      if (waiter.is_admitted || waiter.link->in_flight >= waiter.link->state.window() + extra)
        continue;
      const auto own = in_flight_by_owner.find(waiter.owner);
      if (own == in_flight_by_owner.end() || own->second < waiter.limit + extra) admit(waiter);
    }
  }

  void release(Link& link, const void* owner) REQUIRES(mutex) {
    --in_flight;
    --link.in_flight;
    if (--in_flight_by_owner[owner] == 0) in_flight_by_owner.erase(owner);
    admit_those_that_fit();
  }

  // A connection has three descriptors, and requests in flight get half of the limit.
  const int most_in_flight =
      static_cast<int>(std::clamp<std::uint64_t>(open_file_limit() / 6, 4, 1024));

  Mutex mutex;
  std::map<std::string, Link> links GUARDED_BY(mutex);
  std::map<const void*, int> in_flight_by_owner GUARDED_BY(mutex);
  int in_flight GUARDED_BY(mutex) = 0;
  // Oldest first.
  std::list<Waiter> waiters GUARDED_BY(mutex);
};

void with_link(const std::string& server, FunctionRef<void(LinkState&)> use) {
  auto& table = per_process<RequestSlot::Table>();
  const MutexLock lock(table.mutex);
  use(table.link_to(server).state);
}

RequestSlot::RequestSlot(const std::string& server, const void* owner, int limit)
    : table_(per_process<Table>()), owner_(owner) {
  const MutexLock lock(table_.mutex);
  link_ = &table_.link_to(server);
  const auto waiter = table_.waiters.emplace(table_.waiters.end());
  waiter->link = link_;
  waiter->owner = owner;
  waiter->limit = limit;
  ++link_->waiting;
  const auto leave = [&]() REQUIRES(table_.mutex) {
    --link_->waiting;
    table_.waiters.erase(waiter);
  };
  table_.admit_those_that_fit();
  try {
    // The handler's own thread never waits: the interrupted call may be the next to be admitted.
    wait_with_checkpoints(waiter->admitted, table_.mutex,
                          [&] { return waiter->is_admitted || is_handling_interrupt(); });
  } catch (...) {
    const bool was_admitted = waiter->is_admitted;
    leave();
    if (was_admitted) table_.release(*link_, owner);
    throw;
  }
  if (!waiter->is_admitted) table_.admit(*waiter);
  leave();
  began_ = LinkState::Clock::now();
}

RequestSlot::~RequestSlot() {
  if (&table_ != &per_process<Table>()) return;
  const MutexLock lock(table_.mutex);
  table_.release(*link_, owner_);
}

void RequestSlot::note_success() const {
  if (&table_ != &per_process<Table>()) return;
  const MutexLock lock(table_.mutex);
  link_->state.note_success(LinkState::Clock::now(), link_->in_flight >= link_->state.window());
}

void RequestSlot::note_throttled() const {
  if (&table_ != &per_process<Table>()) return;
  const MutexLock lock(table_.mutex);
  link_->state.note_throttled(began_, LinkState::Clock::now());
}

}  // namespace blazarr::remote
