// The names of an object's last writes, which tell whether a write took effect when its response
// was lost. See store/s3/conditional_write.cpp.
//
// The names are joined by dots, the newest first. The list ends with `new` if nothing came before,
// and with a hash of the ETag if another library's write did.
#pragma once

#include <optional>
#include <string>

#include "store/http/remote_object.h"

namespace blazarr::remote {

class WriteHistory {
 public:
  // Names a new write that builds on `base`, or on nothing if that is null.
  explicit WriteHistory(const RemoteObject* base);

  // The value of the new object's `kWriteHistoryHeader`.
  const std::string& text() const { return text_; }

  // Whether this write is in the history of `latest`. Nothing if that history does not reach back
  // far enough to tell.
  std::optional<bool> led_to(const RemoteObject* latest) const;

 private:
  std::string name_;
  std::string base_name_;
  std::string text_;
};

}  // namespace blazarr::remote
