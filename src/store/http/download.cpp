#include "store/http/download.h"

#include <fmt/format.h>

#include <cerrno>
#include <mutex>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/compressors/contexts.h"
#include "os/fork.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"
#include "store/http/transfer.h"

namespace blazarr::remote {
namespace {

// If a server ignores ranges, a value up to this size is kept, or each read would fetch it again.
constexpr std::uint64_t kMaxKeptUnasked = 4 * kMiB;
// The best that deflate can do is 258 bytes for two bits.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

struct ContentRange {
  ByteRange range;
  std::optional<std::uint64_t> total;
};

// Parses "bytes 0-9/100" or "bytes 0-9/*".
std::optional<ContentRange> content_range(const Response& response) {
  std::string_view text = response.header("content-range");
  if (lower_case(take_until(text, ' ')) != "bytes") return std::nullopt;
  const auto first = parse_number<std::uint64_t>(take_until(text, '-'));
  const auto last = parse_number<std::uint64_t>(take_until(text, '/'));
  const auto total = parse_number<std::uint64_t>(text);
  if (!first || !last || *last < *first || *last >= total.value_or(UINT64_MAX)) return std::nullopt;
  return ContentRange{.range = {.offset = *first, .size = *last - *first + 1}, .total = total};
}

// Throws if the body has an encoding other than gzip.
bool is_gzip(const Response& response) {
  const std::string encoding = lower_case(response.header("content-encoding"));
  // "aws-chunked" describes an upload, but some servers keep it with the object.
  if (encoding.empty() || encoding == "identity" || encoding == "aws-chunked") return false;
  if (encoding == "gzip" || encoding == "x-gzip") return true;
  throw StoreError(EIO, fmt::format("the server sends the content encoding '{:.40}'", encoding));
}

void check_status(const Response& response) {
  if (response.status == 200 || response.status == 203 || response.status == 206) return;
  throw StoreError(EIO, fmt::format("the server answered {} without the value", response.status));
}

[[noreturn]] void throw_wrong_length() {
  throw TransientFailure(EIO, "the response's body has the wrong length");
}

[[noreturn]] void throw_too_large(std::uint64_t limit) {
  throw LimitError(
      fmt::format("the server sends the value only whole, and it is over {}", format_size(limit)));
}

// Decodes gzip members into `decoded`, and returns their size, or nothing if that is over `limit`.
std::optional<std::uint64_t> gunzip(std::string_view members, std::uint64_t limit,
                                    Buffer<std::byte>& decoded) {
  const DeflateDecoder decoder;
  // The last member ends with its size, which is usually that of the whole.
  const std::uint64_t stated =
      members.size() < 4 ? 0 : load_le<std::uint32_t>(bytes_of(members).last(4).data());
  const std::uint64_t plausible = std::min(stated, kMaxDeflateRatio * members.size());
  for (std::uint64_t capacity = std::max(plausible, members.size()) + kKiB;; capacity *= 4) {
    decoded = Buffer<std::byte>(std::min(capacity, limit));
    MutableByteSpan left = decoded.span();
    libdeflate_result result = LIBDEFLATE_SUCCESS;
    for (std::string_view rest = members; result == LIBDEFLATE_SUCCESS;) {
      if (rest.empty() && !members.empty()) return left.data() - decoded.data();
      std::size_t read = 0;
      std::size_t written = 0;
      result = libdeflate_gzip_decompress_ex(decoder.get(), rest.data(), rest.size(), left.data(),
                                             left.size(), &read, &written);
      if (result != LIBDEFLATE_SUCCESS) break;
      rest.remove_prefix(read);
      left = left.subspan(written);
    }
    if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
      throw TransientFailure(EIO, "the response's gzip encoding is damaged");
    }
    if (capacity >= limit) return std::nullopt;
  }
}

// A range cannot be empty, so the least to ask for is a byte.
std::uint64_t size_to_ask(FirstRead first) {
  return std::max<std::uint64_t>(std::min(first.size, setting::max_chunk_bytes()), 1);
}

// nginx's ETag is the file's time in seconds, and its size. While that second lasts, the next
// version can have the same one.
bool may_be_shared_with_next(std::string_view etag, const Response& response) {
  if (!take_until(etag, '"').empty()) return false;
  const auto seconds = parse_number<std::uint32_t>(take_until(etag, '-'), 16);
  const auto date =
      seconds && !etag.empty() ? parse_http_date(response.header("date")) : std::nullopt;
  return date && std::abs(std::chrono::system_clock::to_time_t(*date) - *seconds) <= 1;
}

std::string_view opaque_part(std::string_view etag) {
  return etag.substr(etag.starts_with("W/") ? 2 : 0);
}

}  // namespace

ObjectVersion ObjectVersion::of(const Response& response, std::uint64_t size) {
  std::string etag(response.header("etag"));
  if (std::ranges::any_of(etag, is_control)) etag.clear();
  if (may_be_shared_with_next(etag, response)) etag.insert(0, "W/");
  return {.size = size,
          .etag = std::move(etag),
          .last_modified = std::string(response.header("last-modified"))};
}

bool ObjectVersion::differs_from(const ObjectVersion& other) const {
  if (size != other.size) return true;
  if (!etag.empty() && !other.etag.empty()) return opaque_part(etag) != opaque_part(other.etag);
  return !last_modified.empty() && !other.last_modified.empty() &&
         last_modified != other.last_modified;
}

std::string range_header(FirstRead first) {
  if (first.part == FirstRead::Part::kWhole) return {};
  if (first.part == FirstRead::Part::kEnd) return fmt::format("bytes=-{}", size_to_ask(first));
  return range_header(ByteRange{.offset = first.offset, .size = size_to_ask(first)});
}

std::string range_header(ByteRange range) {
  return fmt::format("bytes={}-{}", range.offset, range.end() - 1);
}

bool FirstDownload::begin(const Response& head) {
  check_status(head);
  *this = FirstDownload(first_);
  is_gzip_ = is_gzip(head);
  if (head.status == 206) {
    const std::optional<ContentRange> sent = content_range(head);
    if (is_gzip_ || !sent || !sent->total) return false;
    size = sent->total;
    const std::uint64_t start = std::min(first_.offset, *size);
    const std::uint64_t count = std::min(size_to_ask(first_), *size - start);
    const ByteRange asked = {.offset = first_.part == FirstRead::Part::kEnd ? *size - count : start,
                             .size = count};
    return first_.size > 0 && sent->range == asked && hold(asked);
  }
  if (!is_gzip_) size = head.content_length();
  if (!size) return true;
  const bool unasked = first_.part != FirstRead::Part::kWhole && first_.size > 0;
  return *size <= std::max(size_to_ask(first_), unasked ? kMaxKeptUnasked : 0) &&
         hold({.offset = 0, .size = *size});
}

bool FirstDownload::hold(ByteRange range) {
  held = range;
  bytes = Buffer<std::byte>(range.size);
  return true;
}

bool FirstDownload::take(ByteSpan piece) {
  if (size) {
    if (piece.size() > held.size - received_) throw_wrong_length();
    copy_bytes(piece, bytes.data() + received_);
  } else {
    if (received_ > max_unknown_size()) throw_too_large(max_unknown_size());
    unsized_body_ += text_of(piece);
    if (unsized_body_.size() > max_in_memory()) {
      if (!spooled) spooled = std::make_unique<SpooledValue>(temporary_spool());
      spooled->append(bytes_of(std::exchange(unsized_body_, {})));
    }
  }
  received_ += piece.size();
  return true;
}

void FirstDownload::end() {
  if (size) {
    if (received_ != held.size) throw_wrong_length();
    return;
  }
  if (spooled) spooled->append(bytes_of(std::exchange(unsized_body_, {})));
  if (is_gzip_) {
    hold_gunzipped();
  } else if (spooled) {
    size = spooled->size();
  } else {
    keep_whole(bytes_of(unsized_body_));
  }
}

void FirstDownload::hold_gunzipped() {
  // Decoding needs all of a value in memory, so values over `max_in_memory` take turns.
  struct Turn {
    Semaphore semaphore{1};
  };
  std::unique_lock turn(per_process<Turn>().semaphore, std::defer_lock);
  Buffer<std::byte> decoded;
  std::optional<std::uint64_t> length;
  if (!spooled) length = gunzip(unsized_body_, max_in_memory(), decoded);
  if (!length) {
    turn.lock();
    std::string members = std::exchange(unsized_body_, {});
    if (const std::unique_ptr<SpooledValue> body = std::move(spooled)) {
      members.resize(body->size());
      const ReadRequest all = {.into = std::as_writable_bytes(std::span(members))};
      body->read({&all, 1});
    }
    length = gunzip(members, max_unknown_size(), decoded);
  }
  if (!length) throw_too_large(max_unknown_size());
  keep_whole(decoded.span().first(*length));
}

void FirstDownload::keep_whole(ByteSpan value) {
  size = value.size();
  if (value.size() > max_in_memory()) {
    spooled = std::make_unique<SpooledValue>(temporary_spool());
    spooled->append(value);
  } else {
    hold({.offset = 0, .size = value.size()});
    copy_bytes(value, bytes.data());
  }
}

// The caller has budgeted for the size that it asked for.
std::uint64_t FirstDownload::max_in_memory() const { return std::max(size_to_ask(first_), kMiB); }

std::uint64_t FirstDownload::max_unknown_size() const {
  return std::max({size_to_ask(first_), setting::memory(), 256 * kMiB});
}

bool RangeDownload::begin(const Response& head) {
  check_status(head);
  filled = 0;
  outcome = Outcome::kEncoded;
  if (is_gzip(head)) return false;
  std::optional<ContentRange> sent =
      ContentRange{.range = {.offset = 0, .size = version_.size}, .total = head.content_length()};
  if (head.status == 206) sent = content_range(head);
  if (!sent) throw TransientFailure(EIO, "the response has no valid Content-Range");
  // Some servers ignore If-Match, so the version is compared here too.
  outcome = Outcome::kChanged;
  if (ObjectVersion::of(head, sent->total.value_or(version_.size)).differs_from(version_)) {
    return false;
  }
  outcome = Outcome::kReceived;
  if (sent->range.offset > request_.offset || sent->range.end() <= request_.offset ||
      head.content_length().value_or(sent->range.size) != sent->range.size) {
    throw TransientFailure(EIO, "the response's Content-Range is not the range that was asked for");
  }
  to_skip_ = request_.offset - sent->range.offset;
  to_fill_ = std::min(request_.into.size(), sent->range.size - to_skip_);
  is_exact_ = head.status == 206 && to_skip_ + to_fill_ == sent->range.size;
  return true;
}

bool RangeDownload::take(ByteSpan piece) {
  const std::uint64_t skipped = std::min(to_skip_, piece.size());
  to_skip_ -= skipped;
  piece = piece.subspan(skipped);
  if (is_exact_ && piece.size() > to_fill_ - filled) throw_wrong_length();
  piece = piece.first(std::min(piece.size(), to_fill_ - filled));
  copy_bytes(piece, request_.into.data() + filled);
  filled += piece.size();
  return is_exact_ || filled < to_fill_;
}

void RangeDownload::end() {
  if (filled != to_fill_) throw_wrong_length();
}

}  // namespace blazarr::remote
