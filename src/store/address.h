// What the library needs of addresses beyond blazarr/address.h.
#pragma once

#include "blazarr/address.h"
#include "blazarr/remote.h"

namespace blazarr {

// The absolute path that a path or `file:` URL stands for. Throws `UnsupportedError` for other
// URLs.
std::string local_path(std::string_view text);

// Opens the store that holds the address. The caller resolves `address.inside`.
std::shared_ptr<Store> open_store(const Address& address, bool read_only,
                                  const RemoteOptions& options = {});

}  // namespace blazarr
