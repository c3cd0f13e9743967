// HTTP requests and responses.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "blazarr/common.h"
#include "store/http/link_state.h"
#include "store/http/url.h"

namespace blazarr::remote {

// The names are in lower case.
using Headers = std::map<std::string, std::string, std::less<>>;

// Throws `ArgumentError` for a header that could add a line to a request. The error never repeats
// the value.
void check_header(std::string_view name, std::string_view value);

// Checks and normalizes a user's headers. Throws `ArgumentError`, also for a header that only the
// store may set.
Headers user_headers(const std::map<std::string, std::string>& given);

// An ETag without the quotes around it, as some servers want it in If-Match.
std::string_view unquoted(std::string_view etag);

// What a request sends. It is read again for each try.
struct Body {
  std::uint64_t size = 0;
  std::function<void(std::uint64_t offset, MutableByteSpan into)> read = {};

  // Borrows `text`.
  static Body of(std::string_view text);
};

struct Request {
  std::string method = {};
  Url url = {};
  Headers headers = {};
  Body body = {};
};

struct Response {
  int status = 0;
  Headers headers = {};
  // The body, unless a `Receiver` took it. The body of a failure may be cut short.
  std::string text = {};
  // These two come from the body of a failure, if that is one of the clouds' XML errors.
  std::string error_code = {};
  std::string error_message = {};
  // Whether an earlier try of the request may have had its effect.
  bool is_repeat = false;
  LinkState::Download timing = {};

  bool ok() const { return status / 100 == 2; }
  // Whether this is a 404 for the key, and not for its bucket.
  // Azure's "ResourceNotFound" hides a private container from those who have not logged in.
  bool key_not_found() const {
    return status == 404 && error_code != "NoSuchBucket" && error_code != "ContainerNotFound" &&
           error_code != "ResourceNotFound";
  }
  // Returns "" for an absent header.
  std::string_view header(std::string_view name) const;
  std::optional<std::uint64_t> content_length() const;
};

// A failure that another try may not have.
struct TransientFailure : std::exception {
  TransientFailure(int error_number, std::string what_happened)
      : code(error_number), cause(std::move(what_happened)) {}

  int code;
  std::string cause;
};

// Takes the body of a successful response while it arrives. Each try starts with `begin`. Any
// method may throw `TransientFailure`.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // These return whether more of the body is wanted.
  virtual bool begin(const Response& head) = 0;
  virtual bool take(ByteSpan bytes) = 0;

  // Called when the body has ended, unless `begin` or `take` returned false.
  virtual void end() = 0;
};

}  // namespace blazarr::remote
