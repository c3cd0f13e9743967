// The base of a transaction whose store takes a new value all at once.
#pragma once

#include <vector>

#include "base/bytes.h"
#include "store/contract.h"

namespace blazarr {

class BufferedTransaction : public Transaction {
 public:
  void append(ByteSpan bytes) final {
    state_.run([&] { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); });
  }

  void rewrite_start(ByteSpan bytes) final {
    state_.run([&] {
      check_rewrite(bytes, bytes_.size());
      copy_bytes(bytes, bytes_.data());
    });
  }

 protected:
  // Ends the transaction, and gives what was appended.
  std::vector<std::byte> end() {
    state_.end();
    return std::move(bytes_);
  }

 private:
  std::vector<std::byte> bytes_;
  TransactionState state_;
};

}  // namespace blazarr
