// A change to one key of a local store, by a `Draft` or under a `Claim`. See claim.h.
//
// A power cut may lose the latest writes, but never older data. So a new file is synced before it
// takes the key's name if it is a document, carries old bytes over, or replaces a file on a file
// system that might store the name first. With `durable`, every file is synced, and then its
// folders.
#pragma once

#include <atomic>
#include <memory>

#include "blazarr/store.h"
#include "store/local/file.h"

namespace blazarr {

// `has_links` belongs to the store, and is cleared once its file system has refused a hard link.
std::unique_ptr<Transaction> local_transaction(const FileContext& context,
                                               std::atomic<bool>& has_links);

}  // namespace blazarr
