// What the library needs of addresses beyond blazarr/address.h.
#pragma once

#include "blazarr/address.h"
#include "blazarr/remote.h"

namespace blazarr {

// The absolute path that a path or `file:` URL stands for. Throws `UnsupportedError` for other
// URLs.
std::string local_path(std::string_view text);

// Returns the scheme in lower case, or "" unless the text starts with a word and a colon.
std::string scheme_of(std::string_view text);
// Nothing for `file` and for a scheme that no store has.
std::optional<Address::Kind> kind_of_scheme(std::string_view scheme);

// The path in the store that the address ends in.
inline std::string& path_in(Address& address) {
  return address.steps.empty() ? address.inside : address.steps.back().inside;
}

// Opens the store at `address.place`, and takes no step.
std::shared_ptr<Store> open_place(const Address& address, bool read_only,
                                  const RemoteOptions& options = {});

}  // namespace blazarr
