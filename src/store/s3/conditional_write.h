// The conditional-write protocol, by which the writers of an S3 key keep from undoing each other.
//
// 1. A transaction that has read the key sends its PUT, its DELETE or the completion of its
//    multipart upload with `If-Match: <the ETag that it read>`, or with `If-None-Match: *` if the
//    key was absent. A 412 or 409 is a conflict, as is a 404 for an upload over an object that has
//    gone. The caller starts again, until `RetryLimit` sees the same version refused too often.
//
// 2. AWS enforces these conditions. Other servers may ignore or refuse them, or want the ETag
//    unquoted. So they are probed (condition_probe.h) before the first write that depends on a
//    condition: once for each bucket and kind of request, by one thread while the others wait. A
//    forked child inherits the results. A write whose condition would not be enforced fails, or
//    with `unsafe_writes` goes without the condition.
//
// 3. If the response to a write is lost, the write is sent again, and may be refused because of its
//    own first try. To take that for a conflict would apply an edit twice. So each write has a
//    random name, and an object's metadata lists the names of its last writes (write_history.h).
//    The writer of a refused repeat looks for its name there, and fails if the list cannot tell.
//
// 4. Many servers ignore If-Match on a DELETE, and some, such as MinIO, accept If-Match for a key
//    that is gone, which would undo a deletion. Where either could lose a write,
//    `Transaction::erases_safely` is false, and the engine stores the fill value instead.
#pragma once

#include <string_view>

#include "store/http/remote_object.h"
#include "store/s3/condition_probe.h"

namespace blazarr::remote {

// The headers for a write that replaces `base`, or that needs the key to be absent if `base` is
// null. If the server would not enforce the condition, throws `StoreError`, or returns no header if
// the store has `unsafe_writes`.
Headers condition_headers(Bucket& bucket, WriteRequest request, std::string_view key,
                          const RemoteObject* base);

// Throws likewise, unless the server enforces both conditions on a PUT.
void check_conditions(Bucket& bucket, std::string_view key);

// Whether another writer's conditional write might undo the deletion of an object. This makes no
// request, and so returns true if the server has not been probed.
bool may_undo_deletion(const Bucket& bucket);

}  // namespace blazarr::remote
