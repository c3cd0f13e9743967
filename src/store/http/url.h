// HTTP addresses. Any part of one may be a secret, so no error here repeats it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace blazarr::remote {

// All parts but `login` are percent-encoded.
struct Url {
  std::string scheme = {};
  // The host in lower case, with its port unless that is the scheme's default.
  std::string host = {};
  std::string path = {};
  std::string query = {};
  // "user:password", or empty.
  std::string login = {};

  std::string origin() const { return scheme + "://" + host; }
  // The whole URL, without the login.
  std::string text() const { return origin() + path + (query.empty() ? "" : "?") + query; }
};

// Returns nothing unless `text` is an http or https URL. With a `base`, it may be relative.
std::optional<Url> parse_url(std::string_view text, const Url* base = nullptr);

// Parses the URL of a folder, and drops any final `/`. Throws `ArgumentError`, whose message calls
// the URL `what`.
Url parse_folder_url(std::string_view text, std::string_view what);

// Encodes all but letters, digits, `-._~` and the characters of `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = {});

// A query string or a form, ordered by name as signatures need it.
std::string encode_query(const std::map<std::string, std::string>& query);

std::string percent_decode(std::string_view text);

}  // namespace blazarr::remote
