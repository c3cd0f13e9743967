// A `VerifyReport` that several threads add to.
#pragma once

#include "base/function_ref.h"
#include "base/mutex.h"
#include "blazarr/verify.h"

namespace blazarr {

class Findings {
 public:
  void edit(FunctionRef<void(VerifyReport&)> change);

  // Runs `check`, and returns whether it succeeded. An error becomes a finding, under the error's
  // own key or else `key`. Cancellation is thrown on.
  bool attempt(std::string_view key, FunctionRef<void()> check);

  void add_stray(std::string key, std::string reason, bool is_fault = false);
  // Returns false once the list is full.
  bool add_missing(std::string key);

  VerifyReport finish(const VerifyOptions& options);

 private:
  Mutex mutex_;
  VerifyReport report_ GUARDED_BY(mutex_);
};

}  // namespace blazarr
