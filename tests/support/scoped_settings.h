// Changes settings for the length of a test.
#pragma once

#include "blazarr/runtime.h"

namespace blazarr {

class ScopedSettings {
 public:
  explicit ScopedSettings(const Settings& changes) { configure(changes); }
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings() { configure(before_); }

 private:
  Settings before_ = settings();
};

}  // namespace blazarr
