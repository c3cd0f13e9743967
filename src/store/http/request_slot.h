// Keeps a store within its limit of requests in flight.
#pragma once

namespace blazarr::remote {

// Holds one of the `limit` slots that `owner` has. A forked child starts with all of them free.
class RequestSlot {
 public:
  // Waits for a free slot, and can be interrupted meanwhile.
  RequestSlot(const void* owner, int limit);
  RequestSlot(const RequestSlot&) = delete;
  RequestSlot& operator=(const RequestSlot&) = delete;
  ~RequestSlot();

 private:
  struct Table;

  Table& table_;
  const void* owner_;
};

}  // namespace blazarr::remote
