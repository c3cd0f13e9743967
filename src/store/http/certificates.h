// The certificates that TLS connections trust. They are found at run time, since the place that
// libcurl was built with is wrong once a wheel has carried it to another system.
#pragma once

#include <string>
#include <string_view>

namespace blazarr::remote {

// Either may be empty.
struct Trust {
  std::string file = {};
  std::string folder = {};
};

// The file or folder `chosen`, or else what the environment names, or else the system's.
Trust find_trust(std::string_view chosen);

// Makes a curl handle verify servers against `trust` alone. Throws `StoreError`.
void apply_trust(void* curl, const Trust& trust);

}  // namespace blazarr::remote
