#include "store/login/token_service.h"

#include <fmt/format.h>

#include <cerrno>
#include <thread>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/paths.h"
#include "runtime/parallel.h"
#include "store/http/xml.h"

namespace blazarr::remote {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::system_clock;

// Later than this, the clock's nanoseconds would overflow.
constexpr std::int64_t kLatestExpiry = 9'000'000'000;

// The name of the error, such as " invalid_grant".
std::string error_name_in(const Response& response) {
  std::vector<std::string> names = Xml(response.text).select("//Error/Code");
  try {
    names.push_back(text_in(Json::parse(response.text), "error"));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is not JSON
  }
  return !names.empty() && names[0].size() <= 40 && is_word(names[0], "_") ? ' ' + names[0] : "";
}

}  // namespace

TokenService::TokenService(std::string name, const RemoteOptions& options)
    : name_(std::move(name)),
      transfer_{.certificates = find_certificates(options.verify),
                .connect_timeout = std::min(options.connect_timeout, LinkState::Seconds(60s)),
                .read_timeout = options.read_timeout} {}

TokenService TokenService::on_this_machine(std::string name, const RemoteOptions& options) {
  TokenService service(std::move(name), options);
  service.transfer_.connect_timeout = 2s;
  service.transfer_.may_use_proxy = false;
  return service;
}

void TokenService::fail(std::string_view cause) const {
  throw StoreError(EACCES, fmt::format("cannot get credentials from {}: {}", name_, cause));
}

Request TokenService::request(std::string_view method, std::string_view url,
                              Headers headers) const {
  std::optional<Url> parsed = parse_url(url);
  if (!parsed) fail("its address is not an http:// or https:// URL");
  return {.method = std::string(method), .url = *std::move(parsed), .headers = std::move(headers)};
}

std::string TokenService::send(const Request& request) const {
  constexpr int kTries = 4;
  for (int tries = 1;; ++tries) {
    try {
      int sends = 0;
      Response response = transfer(request, nullptr, transfer_, sends);
      if (response.ok()) return std::move(response.text);
      const std::string cause =
          fmt::format("it answered {}{}", response.status, error_name_in(response));
      if (response.status != 429 && response.status < 500) fail(cause);
      throw TransientFailure(EIO, cause);
    } catch (const TransientFailure& failure) {
      if (tries == kTries) fail(failure.cause);
    }
    for (int i = 0; i < 5 * tries * tries; ++i, checkpoint())
      std::this_thread::sleep_for(kCheckpointInterval);
  }
}

std::optional<Response> TokenService::probe(const Request& request) const {
  TransferOptions hasty = transfer_;
  hasty.connect_timeout = hasty.read_timeout = 1s;
  try {
    int sends = 0;
    return transfer(request, nullptr, hasty, sends);
  } catch (const TransientFailure&) {
    return std::nullopt;
  }
}

Json TokenService::get(std::string_view url, Headers headers) const {
  return parse(send(request("GET", url, std::move(headers))));
}

Json TokenService::post(std::string_view url, const Json& body, Headers headers) const {
  const std::string text = body.dump();
  headers["content-type"] = "application/json";
  Request posted = request("POST", url, std::move(headers));
  posted.body = Body::of(text);
  return parse(send(posted));
}

Credentials TokenService::exchange(std::string_view url, const Form& form, Headers headers) const {
  const std::string text = encode_query(form);
  headers["content-type"] = "application/x-www-form-urlencoded";
  Request posted = request("POST", url, std::move(headers));
  posted.body = Body::of(text);
  return token_in(parse(send(posted)));
}

Json TokenService::parse(std::string_view text) const {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    fail("it does not give valid JSON");
  }
}

std::string TokenService::field(const Json& object, std::string_view name) const {
  std::string text = text_in(object, name);
  if (text.empty()) fail(fmt::format("it gives no `{}`", name));
  return text;
}

Credentials TokenService::token_in(const Json& answer) const {
  Credentials credentials = {.token = field(answer, "access_token"),
                             .expiry = parse_time(text_in(answer, "expires_on"))};
  const auto seconds = parse_number<std::int32_t>(text_in(answer, "expires_in"));
  if (seconds && !credentials.expiry)
    credentials.expiry = WallClock::now() + std::chrono::seconds(*seconds);
  return credentials;
}

std::string text_in(const Json& object, std::string_view name) {
  const Json* value = object.find(name);
  if (value == nullptr) return {};
  if (const Json::Number* number = value->if_number()) return number->text;
  return value->if_string() != nullptr ? *value->if_string() : "";
}

std::string read_credentials_file(const std::string& file, std::string_view setting) {
  const std::optional<std::string> text = read_file(file, kMiB);
  if (!text) throw StoreError(EACCES, fmt::format("{} must name a file that can be read", setting));
  return std::string(trimmed(*text));
}

std::optional<WallClock::time_point> parse_time(std::string_view text) {
  std::optional<std::int64_t> seconds = parse_number<std::int64_t>(text);
  if (!seconds) {
    if (text.size() < 19 || text[4] != '-') return std::nullopt;
    const auto number = [&](std::size_t at, std::size_t digits = 2) {
      return parse_number<int>(text.substr(std::min(at, text.size()), digits)).value_or(0);
    };
    const std::chrono::sys_days day = std::chrono::year(number(0, 4)) / number(5) / number(8);
    std::int64_t minutes = number(11) * 60 + number(14);
    if (const std::size_t zone = text.find_first_of("+-", 19); zone != std::string_view::npos) {
      minutes -= std::int64_t{text[zone] == '+' ? 1 : -1} *
                 (number(zone + 1) * 60 + number(text.size() - 2));
    }
    seconds = std::chrono::seconds(day.time_since_epoch()).count() + minutes * 60 + number(17);
  }
  return WallClock::from_time_t(std::clamp<std::int64_t>(*seconds, 0, kLatestExpiry));
}

// This avoids gmtime_r, whose lock a forked child may find taken.
std::string format_time(WallClock::time_point time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::seconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace blazarr::remote
