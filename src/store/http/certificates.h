// The certificates that TLS connections trust. They are found at run time, since the place that
// libcurl was built with is wrong once a wheel has carried it to another system.
#pragma once

#include <string>
#include <string_view>

namespace blazarr::remote {

// Where the certificates are. Either path may be empty.
struct Certificates {
  std::string file = {};
  std::string folder = {};
};

// Returns the file or folder `chosen`, or else what the environment names, or else the system's.
Certificates find_certificates(std::string_view chosen);

// Makes a curl handle verify servers against `certificates` alone. Throws `StoreError`.
void trust_only(void* curl, const Certificates& certificates);

}  // namespace blazarr::remote
