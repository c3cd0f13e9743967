#pragma once

#include "blazarr/address.h"
#include "blazarr/remote.h"

namespace blazarr {

// The absolute path that a path or `file:` URL stands for. Throws `UnsupportedError` for other
// URLs.
std::string local_path(std::string_view text);

// The store that the address is in. Its `inside` is left to the caller.
std::shared_ptr<Store> open_store(const Address& address, bool read_only,
                                  const RemoteOptions& options = {});

}  // namespace blazarr
