// Receives the body of a GET, whether or not the server sent the range that it was asked for.
#pragma once

#include <optional>
#include <string>

#include "blazarr/store.h"
#include "runtime/buffer.h"
#include "store/http/message.h"
#include "store/local/spool.h"

namespace blazarr::remote {

// What tells the versions of an object apart. A server may leave out the ETag or the date.
struct ObjectVersion {
  std::uint64_t size = 0;
  std::string etag = {};
  std::string last_modified = {};

  static ObjectVersion of(const Response& response, std::uint64_t size);

  // `If-Match` takes only a strong ETag.
  bool has_strong_etag() const { return !etag.empty() && !etag.starts_with("W/"); }
  bool differs_from(const ObjectVersion& other) const;
};

// The value of the Range header that asks for `first`. Empty for the whole value.
std::string range_header(FirstRead first);
std::string range_header(ByteRange range);

// Receives the response to the request that opens a key.
class FirstDownload final : public Receiver {
 public:
  explicit FirstDownload(FirstRead first) : first_(first) {}

  bool begin(const Response& head) override;
  bool take(ByteSpan piece) override;
  void end() override;

  // The value's size. Nothing if the response to a range does not tell it: the caller then asks for
  // the whole value.
  std::optional<std::uint64_t> size;
  // The part of the value that `bytes` has. It may be empty.
  ByteRange held;
  Buffer<std::byte> bytes;
  // The whole value, in place of `bytes`, if the server sent it unasked and it is too large.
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

// Receives a range of one version, straight into the buffer of the `ReadRequest`.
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
