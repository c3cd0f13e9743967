#include "store/s3/signature.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/ascii.h"
#include "store/http/digest.h"

namespace blazarr::remote {
namespace {

// This avoids gmtime_r, whose lock a forked child may find taken.
std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::seconds>(time - day));
  return fmt::format("{:04}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

std::string with_single_spaces(std::string_view value) {
  std::string text;
  for (char c : trimmed(value)) {
    if (c == '\t') c = ' ';
    if (c != ' ' || !text.ends_with(' ')) text += c;
  }
  return text;
}

}  // namespace

std::string canonical_query(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    text += (text.empty() ? "" : "&") + percent_encode(name) + '=' + percent_encode(value);
  }
  return text;
}

void sign(Request& request, std::string_view payload_hash, const S3Credentials& credentials,
          std::string_view region, std::chrono::system_clock::time_point time) {
  const std::string stamp = timestamp(time);
  const std::string_view date = std::string_view(stamp).substr(0, 8);
  Headers& headers = request.headers;
  headers.erase("authorization");
  headers["host"] = request.url.host;
  headers["x-amz-date"] = stamp;
  headers["x-amz-content-sha256"] = payload_hash;
  if (!credentials.token.empty()) headers["x-amz-security-token"] = credentials.token;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += name + ':' + with_single_spaces(value) + '\n';
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, request.url.path, request.url.query,
                  lines, names, payload_hash);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", date, region);
  std::string key = "AWS4" + credentials.secret;
  for (const auto part : std::array<std::string_view, 4>{date, region, "s3", "aws4_request"}) {
    key = hmac_sha256(key, part);
  }
  const std::string signature = hex(hmac_sha256(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", stamp, scope, hex(sha256(canonical)))));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}",
                  credentials.key, scope, names, signature);
}

}  // namespace blazarr::remote
