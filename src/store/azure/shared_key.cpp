#include "store/azure/shared_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/base64.h"
#include "store/http/digest.h"
#include "store/login/token_service.h"

namespace blazarr::remote {
namespace {

std::string http_date(std::chrono::system_clock::time_point time) {
  constexpr std::string_view kDays = "SunMonTueWedThuFriSat";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::size_t month = static_cast<unsigned>(std::chrono::year_month_day(day).month()) - 1;
  const std::size_t weekday = std::chrono::weekday(day).c_encoding();
  const std::string stamp = format_time(time);
  return fmt::format("{}, {} {} {} {} GMT", kDays.substr(3 * weekday, 3), stamp.substr(8, 2),
                     kMonths.substr(3 * month, 3), stamp.substr(0, 4), stamp.substr(11, 8));
}

// Azure orders names as .NET does: it skips hyphens, and has '_' before the digits.
std::string sort_key(std::string name) {
  std::erase(name, '-');
  std::ranges::replace(name, '_', '!');
  return name;
}

}  // namespace

void sign_with_shared_key(Request& request, const std::map<std::string, std::string>& query,
                          std::string_view account, std::string_view key) {
  request.headers["x-ms-date"] = http_date(std::chrono::system_clock::now());
  Headers headers = request.headers;
  if (request.body.size > 0) headers["content-length"] = std::to_string(request.body.size);
  std::string text = request.method + '\n';
  for (const char* name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type",
        "date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"}) {
    text += headers[name] + '\n';
  }
  std::vector<std::string> names;
  for (const auto& header : headers) {
    if (header.first.starts_with("x-ms-")) names.push_back(header.first);
  }
  std::ranges::sort(names, {}, sort_key);
  for (const std::string& name : names) text += fmt::format("{}:{}\n", name, headers[name]);
  text += fmt::format("/{}{}", account, request.url.path);
  for (const auto& [name, value] : query) text += fmt::format("\n{}:{}", name, value);
  request.headers["authorization"] = fmt::format(
      "SharedKey {}:{}", account, to_base64(hmac_sha256(from_base64(key).value_or(""), text)));
}

}  // namespace blazarr::remote
