#include "store/http/message.h"

#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "base/bytes.h"
#include "blazarr/errors.h"

namespace blazarr::remote {

void check_header(std::string_view name, std::string_view value) {
  if (!is_word(name, "!#$%&'*+-.^_`|~")) {
    throw ArgumentError("a header's name has a character that HTTP does not allow there");
  }
  if (std::ranges::any_of(value, is_control)) {
    throw ArgumentError(fmt::format("the header '{}' has a control character", name));
  }
}

Headers user_headers(const std::map<std::string, std::string>& given) {
  constexpr std::array<std::string_view, 10> kReserved = {
      "accept-encoding", "content-length",    "expect",   "host",  "if-match",
      "if-none-match",   "if-modified-since", "if-range", "range", "transfer-encoding"};
  Headers headers;
  for (const auto& [name, value] : given) {
    check_header(name, value);
    std::string lower = lower_case(name);
    if (std::ranges::find(kReserved, lower) != kReserved.end()) {
      throw ArgumentError(fmt::format("the header '{}' is set by the store itself", name));
    }
    headers[std::move(lower)] = trimmed(value);
  }
  return headers;
}

std::string_view unquoted(std::string_view etag) {
  const bool is_quoted = etag.size() > 2 && etag.starts_with('"') && etag.ends_with('"');
  return is_quoted ? etag.substr(1, etag.size() - 2) : etag;
}

Body Body::of(std::string_view text) {
  return {.size = text.size(), .read = [text](std::uint64_t offset, MutableByteSpan into) {
            copy_bytes(bytes_of(text.substr(offset, into.size())), into.data());
          }};
}

std::string_view Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second) : std::string_view();
}

std::optional<std::uint64_t> Response::content_length() const {
  if (!header("transfer-encoding").empty()) return std::nullopt;
  return parse_number<std::uint64_t>(header("content-length"));
}

}  // namespace blazarr::remote
