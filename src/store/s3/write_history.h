// Tells whether a write landed when its response was lost. A conditional write that is sent again
// is refused by its own result, and to take that for a conflict would apply an edit twice.
//
// So each write has a random name, and an object's metadata lists those of its last writes, the
// newest first. The list ends with `new` if nothing came before, and with a name made of the ETag
// if another library's write did.
#pragma once

#include <optional>
#include <string>

#include "store/http/remote_object.h"

namespace blazarr::remote {

class WriteHistory {
 public:
  // For a write that builds on `base`, or on nothing.
  explicit WriteHistory(const RemoteObject* base);

  // For the new object's `kWriteHistoryHeader`.
  const std::string& text() const { return text_; }

  // Whether `latest` came of this write. Nothing if its history does not reach back far enough.
  std::optional<bool> led_to(const RemoteObject* latest) const;

 private:
  std::string name_;
  std::string base_name_;
  std::string text_;
};

}  // namespace blazarr::remote
