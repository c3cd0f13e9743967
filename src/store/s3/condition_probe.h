// Finds out whether a server enforces the conditions of writes (see conditional_write.cpp), by
// trying them on an empty object.
//
// A condition counts as enforced only if a write is refused when the condition is false. For
// If-Match, the write must also be accepted when the condition is true: a server that wants its
// ETags unquoted refuses every quoted one. A fault must show twice, since another process may erase
// the object meanwhile.
//
// The object is in the store's folder, or beside the key that is to be written if the credentials
// reach only there. It has a random name, and is deleted with all its versions. A first DELETE
// tells whether deleting is allowed. If not, every process uses the one name `.blazarr-probe`, so
// that no more than one object stays behind.
#pragma once

#include <cstdint>
#include <string_view>

#include "store/s3/s3_bucket.h"

namespace blazarr::remote {

enum class Support : std::uint8_t {
  kEnforced,
  kEnforcedIfUnquoted,
  kIgnored,
  // Refused even when it is true, or answered with NotImplemented.
  kRefused,
};

inline bool is_enforced(Support support) {
  return support == Support::kEnforced || support == Support::kEnforcedIfUnquoted;
}

struct ConditionSupport {
  Support if_match = Support::kEnforced;
  Support if_none_match = Support::kEnforced;
  // Whether If-Match was seen to fail for a key that is gone. Only PUT is tested for it.
  bool notices_deletion = false;
};

// Throws `StoreError`, which names `key`, if the server's answers tell nothing.
ConditionSupport probe_conditions(S3Bucket& bucket, WriteRequest request, std::string_view key);

// Whether `key` is the object of a probe, which listings leave out.
bool is_probe_key(std::string_view key);

}  // namespace blazarr::remote
