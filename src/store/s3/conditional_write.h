// The headers that make a write depend on what it read, in the form that the server keeps.
//
// AWS keeps them all. Any other server is probed before the first write that depends on them: once
// for each bucket and kind of request, by one thread while the others wait. A forked child inherits
// what was found.
#pragma once

#include <string_view>

#include "store/http/remote_object.h"
#include "store/s3/condition_probe.h"

namespace blazarr::remote {

// For a write that replaces `base`, or that needs the key to be absent if that is null. Where the
// server would not keep the condition, it throws `StoreError`, or gives no header if the store has
// `unsafe_writes`.
Headers condition_headers(Bucket& bucket, WriteRequest request, std::string_view key,
                          const RemoteObject* base);

// Throws likewise, unless a PUT can have either condition.
void check_conditions(Bucket& bucket, std::string_view key);

// Whether another writer's conditional write might undo the deletion of an object. MinIO, for one,
// accepts If-Match for a key that is gone. It makes no request, and so says yes if in doubt.
bool may_undo_deletion(const Bucket& bucket);

}  // namespace blazarr::remote
