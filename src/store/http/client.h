// The HTTP client of a remote store: retries, redirects, the request limit and what a status means.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "blazarr/remote.h"
#include "store/http/conflict_retry_limit.h"
#include "store/http/transfer.h"

namespace blazarr::remote {

// A request, in a store's terms.
struct Call {
  std::string_view method = "GET";
  std::string_view key = {};
  // Whether the request goes to the bucket itself. `key` is then used only in errors.
  bool is_for_bucket = false;
  // The parameters, not yet percent-encoded.
  std::map<std::string, std::string> query = {};
  // Unlike the user's headers and the credentials, these follow a redirect to any host.
  Headers headers = {};
  Body body = {};
  Receiver* receiver = nullptr;
  // If given, a success counts only if its body is XML with this root.
  std::string_view result = {};
  // Whether it is harmless if a try that was given up takes effect later, as for a part of an
  // upload.
  bool may_land_late = false;
  // Whether the request tidies up after a failure or a cancellation. It then has short timeouts and
  // few retries, and cannot be cancelled.
  bool is_cleanup = false;
};

// A subclass for each kind of server gives the requests their URL and credentials. Thread-safe.
class Client {
 public:
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  // The store's name, which holds no secret.
  const std::string& name() const { return name_; }
  int concurrency() const { return *concurrency_; }

  // The size of the ranges that a large read is cut into. It is 0 once the server has ignored a
  // range or sent no strong ETag, since only one request is then sure to get one version.
  std::uint64_t range_bytes() const { return has_versioned_ranges ? range_bytes_.load() : 0; }
  // A name shared by clients that reach the same data. It ends in `/` and holds no secret.
  virtual std::string identity() const = 0;

  // Sends the request, again after each transient failure, and returns the response, whatever its
  // status. Throws `StoreError` if the retries run out.
  Response send(const Call& call);

  // Whether the response says that the key has no value.
  bool is_missing(const Response& response) const;

  // Throws `StoreError`, with the cause "cannot <action>: <what the server said>".
  [[noreturn]] void fail_to(std::string_view action, std::string_view key,
                            const Response& response) const;

  // As `send`, but calls `fail_to` unless the response is a success.
  Response send_or_fail(std::string_view action, const Call& call);

  RetryLimit read_conflicts, write_conflicts;
  std::atomic<bool> has_versioned_ranges = true;

  // Azure has no ranges that count from the end.
  bool has_suffix_ranges = true;

  // How the server takes the ETag in a read's If-Match. It is unknown until such a read succeeds.
  enum class EtagForm : std::uint8_t { kUnknown, kAsGiven, kUnquoted };
  std::atomic<EtagForm> etag_form = EtagForm::kUnknown;

 protected:
  // Throws `ArgumentError`.
  Client(std::string name, const RemoteOptions& options);

  // Has the options of `other`, and shares its limit on requests.
  Client(std::string name, const Client& other);

  // Completes a request with its address and credentials, anew for each try.
  virtual void prepare(const Call& call, Request& request) = 0;

  // Learns from a refusal, and says whether the request should now be sent again.
  virtual bool adapt_to(const Request& /*request*/, const Response& /*refusal*/) { return false; }

  // Describes a failed response for an error message, without any secret.
  virtual std::string explain(const Response& response) const;

 private:
  Response try_once(const Call& call, int& sends);
  Response follow_redirects(const Call& call, int& sends);
  Response exchange(const Call& call, const Request& request, int& sends);
  Response transfer_twice_if_slow(const Call& call, const Request& request, int& sends);
  bool outlasts_throttling(LinkState::Clock::time_point since) const;

  std::string name_;
  // The endpoint, and the name up to the host or bucket. All clients of a server share its link.
  std::string server_;
  std::atomic<std::uint64_t> range_bytes_ = LinkState().range_bytes();
  Headers headers_;
  std::function<void(std::string_view)> check_redirect_;
  TransferOptions transfer_;
  // Clients that share this pointer share one limit on requests in flight.
  std::shared_ptr<const int> concurrency_;
  int retries_;
  bool forbidden_is_missing_;
};

}  // namespace blazarr::remote
