// One try of one request, on the calling thread.
#pragma once

#include <chrono>
#include <functional>

#include "store/http/certificates.h"
#include "store/http/message.h"

namespace blazarr::remote {

struct TransferOptions {
  Certificates certificates;
  std::chrono::duration<double> connect_timeout;
  std::chrono::duration<double> read_timeout;
  // Whether the transfer runs checkpoints.
  bool is_cancellable = true;
  // False for a service of the machine itself, which no proxy can reach.
  bool may_use_proxy = true;
  // If given, it is asked now and then, with the time since the request went out and the bytes
  // of the body that have come, or for an upload gone. If it says yes, the transfer throws
  // `Straggling`.
  std::function<bool(LinkState::Seconds, std::uint64_t)> is_straggling = {};
};

struct Straggling : std::exception {};

// Sends the request, and gives a successful body to `receiver`, if there is one. Adds 1 to `sends`
// each time that the request goes out: libcurl repeats a request by itself if a reused connection
// closes without a response. Throws `TransientFailure`, or `StoreError` if another try would fail
// too.
Response transfer(const Request& request, Receiver* receiver, const TransferOptions& options,
                  int& sends);

// Returns nothing unless `text` is an HTTP date.
std::optional<std::chrono::system_clock::time_point> parse_http_date(std::string_view text);

}  // namespace blazarr::remote
