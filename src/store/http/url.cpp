#include "store/http/url.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>

#include "base/ascii.h"
#include "blazarr/errors.h"

namespace blazarr::remote {
namespace {

class UrlParser {
 public:
  UrlParser() : url_(curl_url(), &curl_url_cleanup) {
    if (!url_) throw std::bad_alloc();
  }

  // People and servers leave spaces and accents in an address. What is encoded already stays so.
  bool go_to(std::string_view text) {
    const std::string encoded = percent_encode(text, "%:/?#[]@!$&'()*+,;=");
    return curl_url_set(url_.get(), CURLUPART_URL, encoded.c_str(), 0) == CURLUE_OK;
  }

  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_.get(), which, &text, flags) != CURLUE_OK) return {};
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
    return text;
  }

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_;
};

}  // namespace

std::optional<Url> parse_url(std::string_view text, const Url* base) {
  UrlParser parser;
  if ((base != nullptr && !parser.go_to(base->text())) || !parser.go_to(text)) return std::nullopt;
  Url url = {.scheme = lower_case(parser.part(CURLUPART_SCHEME)),
             .host = lower_case(parser.part(CURLUPART_HOST)),
             .path = parser.part(CURLUPART_PATH),
             .query = parser.part(CURLUPART_QUERY)};
  if (url.scheme != "http" && url.scheme != "https") return std::nullopt;
  const std::string port = parser.part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  if (!port.empty()) url.host += ':' + port;
  const std::string login = parser.part(CURLUPART_USER) + ':' + parser.part(CURLUPART_PASSWORD);
  if (login != ":") url.login = percent_decode(login);
  return url;
}

Url parse_folder_url(std::string_view text, std::string_view what) {
  std::optional<Url> url = parse_url(text);
  if (!url) throw ArgumentError(fmt::format("{} is not a valid http:// or https:// address", what));
  while (url->path.ends_with('/')) url->path.pop_back();
  return *std::move(url);
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    if (is_word({&c, 1}, "-._~") || kept.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string encode_query(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    text += (text.empty() ? "" : "&") + percent_encode(name) + '=' + percent_encode(value);
  }
  return text;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '%' && i + 2 < text.size();
    const auto byte =
        escaped ? parse_number<std::uint8_t>(text.substr(i + 1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[i];
    if (byte) i += 2;
  }
  return decoded;
}

}  // namespace blazarr::remote
