// A change to one key of a local store: by a `Draft` where that will do, and else by a `Claim`.
//
// A power cut may lose the latest writes, and never older ones. So a new file is synced before it
// takes the key's name if it is a document, carries old bytes over, or replaces a file on a file
// system that might store the name first. With `durable`, all are, and then their folders.
#pragma once

#include <atomic>
#include <memory>

#include "blazarr/store.h"
#include "store/local/file.h"

namespace blazarr {

// `has_links` is the store's, and is cleared once its file system has refused a link.
std::unique_ptr<Transaction> local_transaction(const FileContext& context,
                                               std::atomic<bool>& has_links);

}  // namespace blazarr
