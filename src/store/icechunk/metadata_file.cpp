#include "store/icechunk/metadata_file.h"

#include <fmt/format.h>
#include <zstd.h>

#include <array>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/text.h"
#include "codec/compressors/contexts.h"
#include "runtime/buffer.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/snapshot_input.h"

namespace blazarr::icechunk {
namespace {

constexpr std::string_view kMagic =
    "ICE\xF0\x9F\xA7\x8A"
    "CHUNK";
// The magic, the writer's name, and a byte each for the version, the type and the compression.
constexpr std::size_t kHeaderBytes = 39;
constexpr int kNewestVersion = 2;
constexpr std::uint64_t kPieceBytes = 16 * kMiB;

std::uint64_t most_bytes() {
  return std::min<std::uint64_t>(FLATBUFFERS_MAX_BUFFER_SIZE - 1, setting::max_chunk_bytes());
}

[[noreturn]] void throw_too_large() {
  throw LimitError(fmt::format("Icechunk's file takes more than {}", format_size(most_bytes())));
}

}  // namespace

std::string name_of(std::string_view id) {
  constexpr std::string_view kDigits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
  std::string name;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : id) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
    for (count += 8; count >= 5; count -= 5) name += kDigits[bits >> (count - 5) & 31U];
  }
  return count == 0 ? name : name + kDigits[bits << (5 - count) & 31U];
}

void throw_damaged(std::string_view what) {
  throw StoreError(EIO, fmt::format("Icechunk's file is damaged: {}", what));
}

Table::Table(ByteSpan buffer, const void* from) : buffer_(buffer) {
  table_ = reinterpret_cast<const flatbuffers::Table*>(follow(from));
  flatbuffers::Verifier checker = verifier();
  require(table_->VerifyTableStart(checker));
}

const std::uint8_t* Table::follow(const void* offset) const {
  const auto* from = static_cast<const std::uint8_t*>(offset);
  const flatbuffers::uoffset_t distance = verifier().VerifyOffset(from - start());
  require(distance != 0);
  return from + distance;
}

const std::uint8_t* Table::pointer(int field) const {
  require(table_->VerifyOffset(verifier(), offset_of(field)));
  return table_->GetPointer<const std::uint8_t*>(offset_of(field));
}

std::string_view Table::text(int field) const {
  const std::span<const char> characters = items<char>(field);
  return {characters.data(), characters.size()};
}

std::vector<std::string_view> Table::texts(int field) const {
  std::vector<std::string_view> found;
  for (const std::uint32_t& offset : items<std::uint32_t>(field)) {
    const auto* string = reinterpret_cast<const flatbuffers::String*>(follow(&offset));
    require(verifier().VerifyString(string));
    found.emplace_back(string->c_str(), string->size());
  }
  return found;
}

std::string_view Table::id(int field, std::size_t size) const {
  const std::size_t offset = table_->GetOptionalFieldOffset(offset_of(field));
  const auto* own = reinterpret_cast<const std::uint8_t*>(table_);
  require(offset != 0 && verifier().Verify(own - start() + offset, size));
  return {reinterpret_cast<const char*>(own + offset), size};
}

Table Table::table(int field) const {
  require(pointer(field) != nullptr);
  return {buffer_, table_->GetAddressOf(offset_of(field))};
}

Table::List Table::list(int field) const {
  require(has(field));
  return {buffer_, items<std::uint32_t>(field)};
}

Table Table::List::operator[](std::size_t i) const {
  require(i < size());
  return {buffer_, &offsets_[i]};
}

std::shared_ptr<const MetadataFile> MetadataFile::read(Store& store, const std::string& key,
                                                       FileType type) {
  std::shared_ptr<const MetadataFile> file;
  located(store, key, [&] {
    retry_on_conflict([&] {
      const std::shared_ptr<const Snapshot> stored = store.open_for(key, {.size = 2 * kMiB});
      if (stored) file = std::make_shared<MetadataFile>(*stored, type);
      return true;
    });
  });
  return file;
}

MetadataFile::MetadataFile(const Snapshot& stored, FileType type) {
  const SnapshotInput input(stored);
  std::array<std::byte, kHeaderBytes> buffer = {};
  const std::string_view header =
      stored.size() < kHeaderBytes ? "" : text_of(input.fetch(0, buffer));
  if (!header.starts_with(kMagic)) throw_damaged("it does not begin as Icechunk's files do");
  const auto field = [&](std::size_t from_end) {
    return static_cast<std::uint8_t>(header[kHeaderBytes - from_end]);
  };
  if (field(3) > kNewestVersion) {
    throw UnsupportedError(fmt::format(
        "version {} of Icechunk's format is newer than those that are read, 1 and 2", field(3)));
  }
  if (field(2) != static_cast<std::uint8_t>(type)) throw_damaged("it is of another type");
  if (field(1) > 1)
    throw UnsupportedError(fmt::format("Icechunk's compression number {}", field(1)));
  if (stored.size() > most_bytes()) throw_too_large();
  if (field(1) == 1) {
    decompress(stored);
  } else {
    size_ = stored.size() - kHeaderBytes;
    reserve(size_);
    const ByteSpan body = input.fetch(kHeaderBytes, {bytes_.get(), size_});
    if (body.data() != bytes_.get()) copy_bytes(body, bytes_.get());
  }
}

void MetadataFile::reserve(std::size_t capacity) {
  void* larger = std::realloc(bytes_.get(), capacity + 1);  // NOLINT(*-no-malloc)
  if (larger == nullptr) throw std::bad_alloc();
  std::ignore = bytes_.release();
  bytes_.reset(static_cast<std::byte*>(larger));
}

// Icechunk's frames do not state their size.
void MetadataFile::decompress(const Snapshot& stored) {
  const SnapshotInput input(stored);
  const ZstdDecoder decoder;
  const Buffer<std::byte> buffer(std::min(stored.size(), kPieceBytes));
  std::size_t capacity = 0;
  std::size_t left = 1;
  for (std::uint64_t at = kHeaderBytes; at < stored.size(); at += kPieceBytes) {
    const ByteSpan piece =
        input.fetch(at, buffer.span().first(std::min(kPieceBytes, stored.size() - at)));
    ZSTD_inBuffer in = {.src = piece.data(), .size = piece.size(), .pos = 0};
    while (in.pos < in.size || (left != 0 && size_ == capacity)) {
      checkpoint();
      if (size_ == most_bytes()) throw_too_large();
      if (size_ == capacity)
        reserve(capacity = std::min(std::max(2 * capacity, 4 * stored.size()), most_bytes()));
      ZSTD_outBuffer out = {.dst = bytes_.get(), .size = capacity, .pos = size_};
      left = ZSTD_decompressStream(decoder.get(), &out, &in);
      if (ZSTD_isError(left) != 0) throw_damaged(ZSTD_getErrorName(left));
      size_ = out.pos;
    }
  }
  if (left != 0) throw_damaged("it is cut short");
  reserve(size_);
}

}  // namespace blazarr::icechunk
