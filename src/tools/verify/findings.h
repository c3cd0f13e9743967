// A report that threads add to.
#pragma once

#include <mutex>

#include "base/function_ref.h"
#include "blazarr/verify.h"

namespace blazarr {

class Findings {
 public:
  void edit(FunctionRef<void(VerifyReport&)> change);

  // Whether `check` ran through. What it throws about the store's contents becomes a finding, under
  // the error's own key or else `key`.
  bool attempt(std::string_view key, FunctionRef<void()> check);

  void add_stray(std::string key, std::string reason, bool is_fault = false);
  // False once the list is full.
  bool add_missing(std::string key);

  VerifyReport finish(const VerifyOptions& options);

 private:
  std::mutex mutex_;
  VerifyReport report_;
};

}  // namespace blazarr
