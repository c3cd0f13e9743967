// What becomes of the response to a GET, whether or not the server did as it was asked.
#pragma once

#include <optional>
#include <string>

#include "blazarr/store.h"
#include "runtime/buffer.h"
#include "store/http/message.h"
#include "store/local/spool.h"

namespace blazarr::remote {

// What tells the versions of an object apart. A server may leave out either text.
struct ObjectVersion {
  std::uint64_t size = 0;
  std::string etag = {};
  std::string last_modified = {};

  static ObjectVersion of(const Response& response, std::uint64_t size);

  // Whether it is a tag that `If-Match` takes.
  bool has_strong_etag() const { return !etag.empty() && !etag.starts_with("W/"); }
  bool differs_from(const ObjectVersion& other) const;
};

// The value of the Range header that asks for `first`. Empty for the whole value.
std::string range_header(FirstRead first);
std::string range_header(ByteRange range);

// The response to the request that opens a key.
class FirstDownload final : public Receiver {
 public:
  explicit FirstDownload(FirstRead first) : first_(first) {}

  bool begin(const Response& head) override;
  bool take(ByteSpan piece) override;
  void end() override;

  // Nothing if a response to a range does not tell the value's size: ask for the whole instead.
  std::optional<std::uint64_t> size;
  // The part of the value that `bytes` has. It may be empty.
  ByteRange held;
  Buffer<std::byte> bytes;
  // The whole value instead, if the server sent it unasked and the budget has no room for it.
  std::unique_ptr<SpooledValue> spooled;

 private:
  bool hold(ByteRange range);
  void hold_gunzipped();
  void keep_whole(ByteSpan value);
  std::uint64_t max_in_memory() const;
  std::uint64_t max_unknown_size() const;

  FirstRead first_;
  bool is_gzip_ = false;
  std::uint64_t received_ = 0;
  // The body, while its size is not known.
  std::string unsized_body_;
};

// The response to a request for a range of one version, which goes straight to its place.
class RangeDownload final : public Receiver {
 public:
  enum class Outcome : std::uint8_t { kReceived, kChanged, kEncoded };

  RangeDownload(const ObjectVersion& version, const ReadRequest& request)
      : version_(version), request_(request) {}

  bool begin(const Response& head) override;
  bool take(ByteSpan piece) override;
  void end() override;

  Outcome outcome = Outcome::kReceived;
  // How much of the request was filled. A server may send less than it was asked for.
  std::uint64_t filled = 0;

 private:
  const ObjectVersion& version_;
  ReadRequest request_;
  std::uint64_t to_skip_ = 0;
  std::uint64_t to_fill_ = 0;
  bool is_exact_ = false;
};

}  // namespace blazarr::remote
