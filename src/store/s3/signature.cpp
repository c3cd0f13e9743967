#include "store/s3/signature.h"

#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "store/http/digest.h"
#include "store/login/token_service.h"

namespace blazarr::remote {
namespace {

std::string with_single_spaces(std::string_view value) {
  std::string text;
  for (char c : trimmed(value)) {
    if (c == '\t') c = ' ';
    if (c != ' ' || !text.ends_with(' ')) text += c;
  }
  return text;
}

}  // namespace

void sign(Request& request, std::string_view payload_hash, const S3Credentials& credentials,
          std::string_view region, std::chrono::system_clock::time_point time,
          std::string_view service) {
  std::string stamp = format_time(time);
  std::erase_if(stamp, [](char c) { return c == '-' || c == ':'; });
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
  const std::string scope = fmt::format("{}/{}/{}/aws4_request", date, region, service);
  std::string key = "AWS4" + credentials.secret;
  for (const auto part : std::array<std::string_view, 4>{date, region, service, "aws4_request"}) {
    key = hmac_sha256(key, part);
  }
  const std::string signature = hex(hmac_sha256(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", stamp, scope, hex(sha256(canonical)))));
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}",
                  credentials.key, scope, names, signature);
}

}  // namespace blazarr::remote
