// Asks the servers, files and programs that hand out credentials. No error repeats what they say,
// but for the name of an error.
#pragma once

#include "blazarr/json.h"
#include "store/http/transfer.h"
#include "store/login/credential_cache.h"

namespace blazarr::remote {

using Form = std::map<std::string, std::string>;

// All of its calls throw `StoreError`.
class TokenService {
 public:
  // `name` is what errors call the service.
  TokenService(std::string name, const RemoteOptions& options);

  // A metadata service, which is reached without a proxy.
  static TokenService on_this_machine(std::string name, const RemoteOptions& options);

  Request request(std::string_view method, std::string_view url, Headers headers = {}) const;
  // Returns the body of a success.
  std::string send(const Request& request) const;
  // Tries once, for a second. Returns nothing if there is no such service.
  std::optional<Response> probe(const Request& request) const;

  Json get(std::string_view url, Headers headers) const;
  Json post(std::string_view url, const Json& body, Headers headers = {}) const;
  // An OAuth grant.
  Credentials exchange(std::string_view url, const Form& form, Headers headers = {}) const;

  Json parse(std::string_view text) const;
  // A member that must be text, and not empty.
  std::string field(const Json& object, std::string_view name) const;
  // OAuth's answer to a grant.
  Credentials token_in(const Json& answer) const;

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string name_;
  TransferOptions transfer_;
};

// A member's text or number. Empty if there is none.
std::string text_in(const Json& object, std::string_view name);

// The contents without the space around them. Throws `StoreError`, which names the `setting` and
// not the file, because a secret is easily put in place of its file's name.
std::string read_credentials_file(const std::string& file, std::string_view setting);

// Takes RFC 3339's form, or seconds since 1970.
std::optional<std::chrono::system_clock::time_point> parse_time(std::string_view text);
// As in 2001-02-03T04:05:06Z.
std::string format_time(std::chrono::system_clock::time_point time);

}  // namespace blazarr::remote
