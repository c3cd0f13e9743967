// Waits for another writer of a key, in pauses that grow and can be interrupted.
#pragma once

#include <chrono>
#include <optional>

#include "store/local/file.h"

namespace blazarr {

// How long a writer may show no sign of life before others take it for dead.
inline constexpr std::chrono::seconds kWriterTimeout{10};

class WriterWait {
 public:
  explicit WriterWait(const FileContext& context) : context_(context) {}

  void pause();
  // The time since the first pause.
  std::chrono::nanoseconds waited() const;

 private:
  const FileContext& context_;
  std::optional<std::chrono::steady_clock::time_point> start_;
  Backoff backoff_;
};

}  // namespace blazarr
