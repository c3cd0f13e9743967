// Checks of what blazarr/store.h asks of callers, so that every store refuses alike.
#pragma once

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "blazarr/store.h"

namespace blazarr {

// Runs `work`, and adds the store and key to what it throws.
template <class Work>
auto located(const Store& store, std::string_view key, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    error.locate(store.name(), key);
    throw;
  }
}

inline void check_writable(const Store& store, std::string_view key) {
  if (store.read_only()) throw ReadOnlyError("the store is read-only", store.name(), key);
}

inline void check_within(const ReadRequest& request, std::uint64_t size) {
  if (request.offset > size || request.into.size() > size - request.offset) {
    throw ArgumentError("a read goes past the end of the value");
  }
}

// `Snapshot::read` for a value that is in memory.
inline void read_from_memory(ByteSpan value, std::span<const ReadRequest> requests) {
  for (const ReadRequest& request : requests) {
    check_within(request, value.size());
    copy_bytes(value.subspan(request.offset, request.into.size()), request.into.data());
  }
}

inline void check_rewrite(ByteSpan start, std::uint64_t appended) {
  if (start.size() > appended) throw ArgumentError("more is rewritten than was appended");
}

// Ends a transaction at its commit or its first failure: what a failed call left half done must
// never be committed.
class TransactionState {
 public:
  template <class Step>
  void run(const Step& step) {
    end();
    step();
    ended_ = false;
  }

  void end() {
    if (ended_) throw ArgumentError("the transaction has been committed, or has failed");
    ended_ = true;
  }

 private:
  bool ended_ = false;
};

}  // namespace blazarr
