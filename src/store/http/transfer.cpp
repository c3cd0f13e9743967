#include "store/http/transfer.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/process.h"
#include "runtime/parallel.h"
#include "store/http/connection.h"
#include "store/http/openssl_exit_guard.h"

namespace blazarr::remote {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t kMaxText = 64 * kMiB;
constexpr std::uint64_t kMaxFailureText = 64 * kKiB;
constexpr std::uint64_t kMaxHead = kMiB;
// To read this much of an unwanted body is cheaper than to connect again.
constexpr std::uint64_t kMaxDrained = 64 * kKiB;
// A server that refuses a larger upload may close the connection before its response can be read.
// "Expect: 100-continue" lets it refuse first.
constexpr std::uint64_t kMaxBodyWithoutExpect = 256 * kKiB;
constexpr long kBufferSize = 256 * kKiB;

class Transfer {
 public:
  Transfer(const Request& request, Receiver* receiver, const TransferOptions& options, int& sends)
      : request_(request),
        receiver_(receiver),
        options_(options),
        sends_(sends),
        connection_(fmt::format("{} {} {}", request.url.origin(), options.certificates.file,
                                options.certificates.folder)) {}

  Response run() {
    configure();
    const CURLcode result = perform();
    if (thrown_) std::rethrow_exception(thrown_);
    response_.timing = {head_at_ - sent_at_, Clock::now() - head_at_, received_};
    if (wants_no_more_) return std::move(response_);
    // An upload that is refused ends early.
    const bool is_refused = has_head_ && !response_.ok() && request_.body.size > 0;
    if (result != CURLE_OK && !is_refused) fail(result);
    if (!has_head_) throw TransientFailure(ECONNRESET, "the response ends within its headers");
    if (goes_to_receiver()) receiver_->end();
    return std::move(response_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (curl_easy_setopt(connection_.easy(), option, value) == CURLE_OK) return;
    throw StoreError(EINVAL,
                     fmt::format("libcurl refuses its option {}", static_cast<int>(option)));
  }

  void configure() {
    set(CURLOPT_URL, request_.url.text().c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    // Each request in flight has its own connection, so HTTP/2 would only add work.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, kBufferSize);
    set(CURLOPT_USERAGENT, "blazarr");
    if (!options_.may_use_proxy) set(CURLOPT_PROXY, "");
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS,
        std::chrono::ceil<std::chrono::milliseconds>(options_.connect_timeout).count());
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_SOCKOPTFUNCTION, &on_socket);
    set(CURLOPT_PREREQFUNCTION, &on_send);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_HEADERFUNCTION, &call<&Transfer::on_header, kStop>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &call<&Transfer::on_body, kStop>);
    set(CURLOPT_WRITEDATA, this);
    if (request_.url.scheme == "https") trust_only(connection_.easy(), options_.certificates);
    if (request_.method == "PUT" || request_.method == "POST") configure_upload();
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    for (const auto& [name, value] : request_.headers) {
      check_header(name, value);
      add_header_line(name + (value.empty() ? ";" : ": " + value));
    }
    add_header_line("accept-encoding: identity");
    set(CURLOPT_HTTPHEADER, header_lines_.get());
  }

  void configure_upload() {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_.body.size));
    set(CURLOPT_READFUNCTION, &call<&Transfer::on_upload, CURL_READFUNC_ABORT>);
    set(CURLOPT_READDATA, this);
    set(CURLOPT_SEEKFUNCTION, &on_seek);
    set(CURLOPT_SEEKDATA, this);
    // An earlier try may have been cut off by a refusal that was never read.
    const bool may_be_refused = sends_ > 0 || request_.headers.contains("if-match") ||
                                request_.headers.contains("if-none-match");
    add_header_line(may_be_refused && request_.body.size > kMaxBodyWithoutExpect
                        ? "Expect: 100-continue"
                        : "Expect:");
  }

  void add_header_line(const std::string& line) {
    curl_slist* first = curl_slist_append(header_lines_.get(), line.c_str());
    if (first == nullptr) throw std::bad_alloc();
    if (!header_lines_) header_lines_.reset(first);
  }

  CURLcode perform() {
    CURLM* const multi = connection_.multi();
    check(curl_multi_add_handle(multi, connection_.easy()));
    for (;;) {
      int running = 0;
      check(curl_multi_perform(multi, &running));
      if (const CURLMsg* done = curl_multi_info_read(multi, &running)) return done->data.result;
      if (wants_no_more_ && !is_worth_draining_) return CURLE_OK;
      if (last_progress_ && Clock::now() - *last_progress_ > options_.read_timeout) {
        return CURLE_OPERATION_TIMEDOUT;
      }
      if (last_progress_ && options_.is_straggling &&
          options_.is_straggling(Clock::now() - sent_at_,
                                 request_.body.size > 0 ? uploaded_ : received_)) {
        throw Straggling();
      }
      OpensslExitGuard::check();
      if (options_.is_cancellable) checkpoint();
      check(curl_multi_poll(multi, nullptr, 0, kCheckpointInterval.count(), nullptr));
    }
  }

  static void check(CURLMcode result) {
    if (result != CURLM_OK) throw StoreError(EIO, curl_multi_strerror(result));
  }

  // libcurl's detailed messages are used only for TLS: others may hold a proxy's password.
  [[noreturn]] void fail(CURLcode result) const {
    long code = 0;
    curl_easy_getinfo(connection_.easy(), CURLINFO_OS_ERRNO, &code);
    switch (result) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        throw StoreError(EIO, fmt::format("the server's certificate is not trusted ({}). The "
                                          "storage option `verify` or SSL_CERT_FILE names those "
                                          "that are",
                                          detail_.data()));
      case CURLE_SSL_CONNECT_ERROR:
        throw TransientFailure(EIO, fmt::format("TLS failed ({})", detail_.data()));
      case CURLE_OPERATION_TIMEDOUT:
        throw TransientFailure(ETIMEDOUT, last_progress_ ? "timed out waiting for the server"
                                                         : "timed out connecting");
      case CURLE_COULDNT_CONNECT:
        code = code != 0 ? code : EIO;
        throw TransientFailure(
            static_cast<int>(code),
            fmt::format("cannot connect to {}: {}", request_.url.host,
                        std::generic_category().message(static_cast<int>(code))));
      default:
        throw TransientFailure(EIO, curl_easy_strerror(result));
    }
  }

  bool goes_to_receiver() const { return receiver_ != nullptr && response_.ok(); }

  std::size_t on_header(std::span<char> bytes) {
    std::string_view line = trimmed({bytes.data(), bytes.size()});
    head_size_ += bytes.size();
    if (head_size_ > kMaxHead) throw StoreError(EIO, "the headers never end");
    if (has_head_) return bytes.size();  // a trailer
    if (line.starts_with("HTTP/")) {
      take_until(line, ' ');
      response_ = {.status = parse_number<int>(take_until(line, ' ')).value_or(0)};
    } else if (!line.empty()) {
      const std::string_view name = take_until(line, ':');
      std::string& value = response_.headers[lower_case(name)];
      if (!value.empty() && value != trimmed(line)) value += ", ";
      if (value != trimmed(line)) value += trimmed(line);
    } else if (response_.status >= 200) {
      has_head_ = true;
      head_at_ = Clock::now();
      if (goes_to_receiver() && !receiver_->begin(response_)) want_no_more();
    }
    return bytes.size();
  }

  std::size_t on_body(std::span<char> bytes) {
    received_ += bytes.size();
    if (wants_no_more_) return is_worth_draining_ ? bytes.size() : kStop;
    if (goes_to_receiver()) {
      if (!receiver_->take(std::as_bytes(bytes))) want_no_more();
      return bytes.size();
    }
    response_.text.append(bytes.data(), bytes.size());
    if (received_ > kMaxText) throw StoreError(EIO, "the response is far too large");
    if (!response_.ok() && received_ > kMaxFailureText) want_no_more();
    return bytes.size();
  }

  void want_no_more() {
    wants_no_more_ = true;
    is_worth_draining_ = response_.content_length().value_or(UINT64_MAX) - received_ <= kMaxDrained;
  }

  std::size_t on_upload(std::span<char> buffer) {
    buffer = buffer.first(std::min(buffer.size(), request_.body.size - uploaded_));
    if (!buffer.empty()) request_.body.read(uploaded_, std::as_writable_bytes(buffer));
    uploaded_ += buffer.size();
    return buffer.size();
  }

  static constexpr std::size_t kStop = 0;

  // No exception may pass through libcurl.
  template <auto kMember, std::size_t kOnFailure>
  static std::size_t call(char* data, std::size_t size, std::size_t count, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    transfer.last_progress_ = Clock::now();
    try {
      return (transfer.*kMember)({data, size * count});
    } catch (...) {
      transfer.thrown_ = std::current_exception();
      return kOnFailure;
    }
  }

  static int on_send(void* self, char* /*peer*/, char* /*own*/, int /*peer*/, int /*own*/) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    ++transfer.sends_;
    transfer.uploaded_ = 0;
    transfer.last_progress_ = transfer.sent_at_ = Clock::now();
    return CURL_PREREQFUNC_OK;
  }

  static int on_seek(void* self, curl_off_t offset, int origin) {
    static_cast<Transfer*>(self)->uploaded_ = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
  }

  static int on_socket(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
    close_on_exec(socket);
    return CURL_SOCKOPT_OK;
  }

  const Request& request_;
  Receiver* receiver_;
  const TransferOptions& options_;
  int& sends_;
  Response response_;
  bool has_head_ = false;
  bool wants_no_more_ = false;
  bool is_worth_draining_ = false;
  std::uint64_t head_size_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t uploaded_ = 0;
  // Nothing until the connection is made.
  std::optional<Clock::time_point> last_progress_;
  Clock::time_point sent_at_;
  Clock::time_point head_at_;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> detail_ = {};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> header_lines_{nullptr,
                                                                            &curl_slist_free_all};
  // This member is last, so that libcurl has let go of the others before they are destroyed.
  Connection connection_;
};

}  // namespace

Response transfer(const Request& request, Receiver* receiver, const TransferOptions& options,
                  int& sends) {
  const OpensslExitGuard guard;
  return Transfer(request, receiver, options, sends).run();
}

std::optional<std::chrono::system_clock::time_point> parse_http_date(std::string_view text) {
  // Later than this, the clock's nanoseconds would overflow.
  constexpr std::time_t kLatest = 9'000'000'000;
  const std::time_t time = curl_getdate(std::string(text).c_str(), nullptr);
  if (time < 0) return std::nullopt;
  return std::chrono::system_clock::from_time_t(std::min(time, kLatest));
}

}  // namespace blazarr::remote
