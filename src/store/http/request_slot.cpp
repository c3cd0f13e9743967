#include "store/http/request_slot.h"

#include <map>

#include "base/mutex.h"
#include "os/fork.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"

namespace blazarr::remote {

struct RequestSlot::Table {
  struct Slots {
    int taken = 0;
    int waiting = 0;
    CondVar freed;
  };

  Mutex mutex;
  // An owner has an entry only while it has slots that are taken or waited for.
  std::map<const void*, Slots> slots GUARDED_BY(mutex);
};

RequestSlot::RequestSlot(const void* owner, int limit)
    : table_(per_process<Table>()), owner_(owner) {
  for (;; checkpoint()) {
    const MutexLock lock(table_.mutex);
    Table::Slots& slots = table_.slots[owner];
    ++slots.waiting;
    // A signal handler does not wait, since the call that it interrupted may hold the last slot.
    const bool is_free = slots.freed.wait_for(table_.mutex, kCheckpointInterval, [&] {
      return slots.taken < limit || is_handling_interrupt();
    });
    --slots.waiting;
    if (!is_free) continue;
    ++slots.taken;
    return;
  }
}

RequestSlot::~RequestSlot() {
  if (&table_ != &per_process<Table>()) return;
  const MutexLock lock(table_.mutex);
  const auto found = table_.slots.find(owner_);
  Table::Slots& slots = found->second;
  slots.freed.notify_one();
  if (--slots.taken == 0 && slots.waiting == 0) table_.slots.erase(found);
}

}  // namespace blazarr::remote
