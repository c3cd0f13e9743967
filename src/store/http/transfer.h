// One try of one request, on the calling thread.
#pragma once

#include <chrono>

#include "store/http/certificates.h"
#include "store/http/message.h"

namespace blazarr::remote {

struct TransferOptions {
  Certificates certificates;
  std::chrono::duration<double> connect_timeout;
  std::chrono::duration<double> read_timeout;
  // Whether it stops at checkpoints.
  bool is_cancellable = true;
};

// Gives a successful body to `receiver`, if there is one. Adds to `sends` each time that the
// request goes out: libcurl repeats one by itself if a reused connection closes without a response.
// Throws `TransientFailure`, or `StoreError` if another try would fail too.
Response transfer(const Request& request, Receiver* receiver, const TransferOptions& options,
                  int& sends);

// Nothing if it is no HTTP date.
std::optional<std::chrono::system_clock::time_point> parse_http_date(std::string_view text);

}  // namespace blazarr::remote
