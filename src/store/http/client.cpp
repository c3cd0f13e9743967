#include "store/http/client.h"

#include <fmt/format.h>

#include <cerrno>
#include <thread>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"
#include "store/http/request_slot.h"
#include "store/http/xml.h"

namespace blazarr::remote {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kMaxConcurrency = 1024;
constexpr int kMaxRedirects = 10;
// A request may have to be corrected for its region, a login, that login's expiry and a checksum.
constexpr int kMaxAdaptations = 4;
constexpr Seconds kFirstDelay{0.1};
constexpr Seconds kLongestDelay{20};
constexpr Seconds kLongestRetryAfter{60};
constexpr Seconds kCleanupTimeout{3};
// For each of its `retries`, a throttled request waits this long for some request to succeed.
constexpr Seconds kPatiencePerRetry{10};
// The window has already shrunk for a throttled request, so its delay stops growing early.
constexpr int kMostThrottledDoublings = 5;

Seconds checked_timeout(Seconds timeout, std::string_view name) {
  constexpr Seconds kForever{1e6};
  if (timeout.count() > 0) return std::min(timeout, kForever);
  throw ArgumentError(fmt::format("the storage option `{}` must be above 0", name));
}

bool is_redirect(const Response& response) {
  const int status = response.status;
  return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
         !response.header("location").empty();
}

bool is_throttled(const Response& response) {
  return response.status == 429 || response.error_code == "SlowDown" ||
         response.error_code == "ServerBusy";
}

// Not every server that is too busy says `SlowDown`. A 503 without it may have had its effect.
bool asks_for_less(const Response& response) {
  return is_throttled(response) || response.status == 503;
}

std::string server_of(std::string_view name) {
  return std::string(name.substr(0, name.find('/', name.find("://") + 3)));
}

bool is_transient(const Response& response) {
  return is_throttled(response) || response.status == 408 ||
         response.error_code == "RequestTimeout" ||
         (response.status / 100 == 5 && response.status != 501);
}

bool is_denied(const Response& response) {
  return response.status == 403 &&
         (response.error_code.empty() || response.error_code == "AccessDenied");
}

// S3 sends a 200 before it has joined parts or made a copy, and reports a failure in the body.
int status_of_late_failure(std::string_view code) {
  if (code == "PreconditionFailed") return 412;
  if (code == "ConditionalRequestConflict") return 409;
  return code.starts_with("NoSuch") ? 404 : 500;
}

void parse_error_body(const Call& call, Response& response) {
  if (response.ok() && call.result.empty() && response.text.empty()) return;
  const Xml xml(response.text);
  if (xml.root() == "Error") {
    if (const std::string code = xml.text("Code"); is_word(code, ".")) response.error_code = code;
    response.error_message = xml.text("Message");
    if (response.ok()) response.status = status_of_late_failure(response.error_code);
  } else if (response.ok() && !call.result.empty() && xml.root() != call.result) {
    throw TransientFailure(EIO, fmt::format("the response is not a {}", call.result));
  }
}

Seconds retry_after(const Response& response) {
  const std::string_view text = response.header("retry-after");
  if (const auto seconds = parse_number<double>(text)) return Seconds(*seconds > 0 ? *seconds : 0);
  const auto date = parse_http_date(text);
  return date ? Seconds(*date - std::chrono::system_clock::now()) : Seconds();
}

// Sleeps twice as long with each retry. Up to half is taken off at random, to separate requests
// that failed together.
void back_off(int retry, Seconds at_least) {
  const auto start = std::chrono::steady_clock::now();
  const double share = 0.5 + static_cast<double>(start.time_since_epoch().count() % 997) / 1994;
  const Seconds delay = std::min(kFirstDelay * (1U << std::min(retry, 16)), kLongestDelay) * share;
  const auto end = start + std::max(delay, std::min(at_least, kLongestRetryAfter));
  for (; std::chrono::steady_clock::now() < end; checkpoint()) {
    std::this_thread::sleep_for(kCheckpointInterval);
  }
}

}  // namespace

Client::Client(std::string name, const RemoteOptions& options)
    : name_(std::move(name)),
      server_(options.s3.endpoint_url + server_of(name_)),
      headers_(user_headers(options.headers)),
      check_redirect_(options.check_redirect),
      transfer_{.certificates = find_certificates(options.verify),
                .connect_timeout = checked_timeout(options.connect_timeout, "connect_timeout"),
                .read_timeout = checked_timeout(options.read_timeout, "read_timeout")},
      concurrency_(std::make_shared<int>(options.concurrency)),
      retries_(options.retries),
      forbidden_is_missing_(options.forbidden_is_missing) {
  if (concurrency() < 1 || concurrency() > kMaxConcurrency) {
    throw ArgumentError(
        fmt::format("the storage option `concurrency` must be from 1 to {}", kMaxConcurrency));
  }
  if (retries_ < 0) throw ArgumentError("the storage option `retries` cannot be negative");
}

Client::Client(std::string name, const Client& other)
    : has_suffix_ranges(other.has_suffix_ranges),
      name_(std::move(name)),
      server_(other.server_),
      headers_(other.headers_),
      check_redirect_(other.check_redirect_),
      transfer_(other.transfer_),
      concurrency_(other.concurrency_),
      retries_(other.retries_),
      forbidden_is_missing_(other.forbidden_is_missing_) {}

Response Client::send(const Call& call) {
  int sends = 0;  // counts only the requests that the server may have acted on
  int failures = 0;
  std::optional<LinkState::Clock::time_point> first_refusal;
  for (int retry = 0;; ++retry) {
    bool is_excused = false;
    TransientFailure failure(EIO, "");
    Seconds wait{};
    try {
      Response response = try_once(call, sends);
      response.is_repeat = sends > 1;
      if (!is_transient(response)) return response;
      if (is_throttled(response)) --sends;
      if (asks_for_less(response) && !call.is_cleanup) {
        if (!first_refusal) first_refusal = LinkState::Clock::now();
        is_excused = outlasts_throttling(*first_refusal);
      }
      failure.cause = explain(response);
      wait = retry_after(response);
    } catch (const TransientFailure& transient) {
      failure = transient;
    } catch (Error& error) {
      error.locate(name_, call.key);
      throw;
    }
    if (!is_excused && failures++ >= (call.is_cleanup ? 2 : retries_)) {
      throw StoreError(failure.code,
                       fmt::format("{} failed after {} {}: {}", call.method, retry + 1,
                                   retry == 0 ? "try" : "tries", failure.cause),
                       name_, call.key);
    }
    trace::count(trace::Counter::kRetries);
    if (!call.is_cleanup)
      back_off(is_excused ? std::min(retry, kMostThrottledDoublings) : failures - 1, wait);
  }
}

bool Client::outlasts_throttling(LinkState::Clock::time_point since) const {
  bool progresses = false;
  with_link(server_, [&](const LinkState& link) {
    progresses = link.makes_progress(since, LinkState::Clock::now(), retries_ * kPatiencePerRetry);
  });
  return progresses;
}

Response Client::try_once(const Call& call, int& sends) {
  if (call.is_cleanup) return follow_redirects(call, sends);
  const RequestSlot slot(server_, concurrency_.get(), concurrency());
  Response response = follow_redirects(call, sends);
  if (asks_for_less(response)) slot.note_throttled();
  if (!is_transient(response)) slot.note_success();
  return response;
}

Response Client::follow_redirects(const Call& call, int& sends) {
  Request request;
  Response response;
  for (int adaptations = 0;; ++adaptations, --sends) {
    request = {.method = std::string(call.method), .headers = call.headers, .body = call.body};
    request.headers.insert(headers_.begin(), headers_.end());
    prepare(call, request);
    response = exchange(call, request, sends);
    if (response.ok() || adaptations == kMaxAdaptations || !adapt_to(request, response)) break;
  }
  for (int redirects = 0; call.method == "GET" && is_redirect(response); ++redirects) {
    std::optional<Url> next = parse_url(response.header("location"), &request.url);
    if (redirects == kMaxRedirects) throw StoreError(ELOOP, "there are too many redirects");
    if (!next) throw StoreError(EIO, "a redirect leads to no http:// or https:// address");
    if (next->scheme == "http" && request.url.scheme == "https") {
      throw StoreError(EIO, "a redirect leads from https:// to http://");
    }
    if (check_redirect_) check_redirect_(next->text());
    if (next->origin() != request.url.origin()) request.headers = call.headers;
    request.url = *std::move(next);
    response = exchange(call, request, sends);
  }
  return response;
}

Response Client::exchange(const Call& call, const Request& request, int& sends) {
  TransferOptions options = transfer_;
  if (call.is_cleanup) {
    options.connect_timeout = std::min(options.connect_timeout, kCleanupTimeout);
    options.read_timeout = std::min(options.read_timeout, kCleanupTimeout);
    options.is_cancellable = false;
  }
  const bool is_timed = call.receiver != nullptr || (call.method == "PUT" && call.body.size > 0);
  Response response = is_timed ? transfer_twice_if_slow(call, request, sends)
                               : transfer(request, nullptr, options, sends);
  parse_error_body(call, response);
  return response;
}

// A download or upload that straggles is dropped, and sent again once, on another connection.
Response Client::transfer_twice_if_slow(const Call& call, const Request& request, int& sends) {
  const std::uint64_t upload_size = call.body.size;
  TransferOptions options = transfer_;
  options.is_straggling = [&](Seconds elapsed, std::uint64_t bytes) {
    if (retries_ == 0 || elapsed < LinkState::kLeastStraggling) return false;
    // A value that has gone out whole may yet be stored, and would then undo a later write.
    if (upload_size > 0 && bytes == upload_size && !call.may_land_late) return false;
    bool resends = false;
    with_link(server_, [&](LinkState& link) {
      resends = upload_size > 0 ? link.take_upload_resend(elapsed, upload_size)
                                : link.take_resend(elapsed, bytes);
    });
    return resends;
  };
  Response response;
  try {
    response = transfer(request, call.receiver, options, sends);
  } catch (const Straggling&) {
    trace::count(trace::Counter::kRetries);
    response = transfer(request, call.receiver, transfer_, sends);
  }
  with_link(server_, [&](LinkState& link) {
    if (response.ok() && upload_size > 0) link.note_upload(response.timing.latency, upload_size);
    if (response.ok() && upload_size == 0) link.note_download(response.timing);
    range_bytes_ = link.range_bytes();
  });
  return response;
}

Response Client::send_or_fail(std::string_view action, const Call& call) {
  Response response = send(call);
  if (!response.ok()) fail_to(action, call.key, response);
  return response;
}

bool Client::is_missing(const Response& response) const {
  return response.key_not_found() || (forbidden_is_missing_ && is_denied(response));
}

std::string Client::explain(const Response& response) const {
  return fmt::format("the server answered {}{}{}", response.status,
                     response.error_code.empty() ? "" : " ", response.error_code);
}

void Client::fail_to(std::string_view action, std::string_view key,
                     const Response& response) const {
  std::string cause = fmt::format("cannot {}: {}", action, explain(response));
  if (action == "read" && is_denied(response)) {
    cause += ". If it says that of absent keys, set the storage option `forbidden_is_missing`";
  }
  int code = response.status == 404 ? ENOENT : EIO;
  if (response.status == 401 || response.status == 403) code = EACCES;
  throw StoreError(code, std::move(cause), name_, key);
}

}  // namespace blazarr::remote
