#include "store/zip/zip_format.h"

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "store/key.h"

namespace blazarr {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";

// The sizes of the records, without the names, extra fields and comments that follow.
constexpr std::size_t kLocalHeaderSize = 30;
constexpr std::size_t kDirectoryEntrySize = 46;
constexpr std::size_t kEndSize = 22;
constexpr std::size_t kEnd64Size = 56;
constexpr std::size_t kEnd64LocatorSize = 20;

// A field with all bits set has its value in a Zip64 record.
constexpr U64 kMax16 = UINT16_MAX;
constexpr U64 kMax32 = UINT32_MAX;
constexpr U16 kZip64Field = 1;
constexpr U16 kZip64Version = 45;

constexpr U16 kEncryptedFlag = 1;
constexpr U16 kMethodFlags = 6;
constexpr U16 kUtf8Flag = 1U << 11U;

[[noreturn]] void throw_damaged(const std::string& cause) {
  throw StoreError(0, "not a zip file, or a damaged one: " + cause);
}

// Takes little-endian fields off the front of a record.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::size_t left() const { return rest_.size(); }

  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) throw_damaged("a record is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T next() {
    return load_le<T>(bytes_of(bytes(sizeof(T))).data());
  }

 private:
  std::string_view rest_;
};

std::string read_text(const Snapshot& file, U64 offset, std::size_t size) {
  std::string text(size, '\0');
  read_exactly(file, offset, std::as_writable_bytes(std::span(text)));
  return text;
}

// Reads a range piece by piece, so that a size that the file merely claims allocates nothing.
class RangeReader {
 public:
  RangeReader(const Snapshot& file, ByteRange range) : file_(file), unread_(range) {}

  bool done() const { return unread_.size == 0 && used_ == window_.size(); }

  // Valid until the next call.
  Fields take(std::size_t size) {
    if (size > window_.size() - used_) {
      checkpoint();
      const U64 more = std::min(unread_.size, 16 * kMiB);  // more than any record
      window_ = window_.substr(used_) + read_text(file_, unread_.offset, more);
      unread_ = {unread_.offset + more, unread_.size - more};
      used_ = 0;
    }
    const Fields taken(Fields(std::string_view(window_).substr(used_)).bytes(size));
    used_ += size;
    return taken;
  }

 private:
  const Snapshot& file_;
  ByteRange unread_;
  std::string window_;
  std::size_t used_ = 0;
};

struct Directory {
  U64 members = 0;
  ByteRange range;
  U64 shift = 0;  // bytes in front of the archive, which its offsets do not count
};

// Returns the offset of the end record. Only the record's own comment may follow it, or else
// padding of zeros.
std::size_t find_end_record(std::string_view tail) {
  std::size_t last = std::string_view::npos;
  for (std::size_t at = tail.size() - std::min(tail.size(), kEndSize - 1); at-- > 0;) {
    if (!tail.substr(at).starts_with(kEnd)) continue;
    const U16 comment_size = Fields(tail.substr(at + kEndSize - 2)).next<U16>();
    if (at + kEndSize + comment_size == tail.size()) return at;
    if (last == std::string_view::npos) last = at;
  }
  // A truncated file may hold a whole zip file as a member, whose end is not this one's.
  if (last == std::string_view::npos ||
      tail.find_first_not_of('\0', last + kEndSize) != std::string_view::npos) {
    throw_damaged("it has no end record");
  }
  return last;
}

Directory find_directory(const Snapshot& file) {
  const U64 tail_size = std::min(file.size(), kEnd64Size + kEnd64LocatorSize + kEndSize + kMax16);
  const std::string tail_bytes = read_text(file, file.size() - tail_size, tail_size);
  const std::string_view tail = tail_bytes;
  std::size_t at = find_end_record(tail);

  Directory directory;
  U32 disk = 0;
  if (at >= kEnd64Size + kEnd64LocatorSize &&
      tail.substr(at - kEnd64LocatorSize).starts_with(kEnd64Locator)) {
    at -= kEnd64Size + kEnd64LocatorSize;
    Fields end(tail.substr(at));
    if (end.bytes(4) != kEnd64) throw_damaged("it has no Zip64 end record");
    end.bytes(12);
    disk = end.next<U32>();
    end.bytes(12);
    directory.members = end.next<U64>();
    directory.range.size = end.next<U64>();
    directory.range.offset = end.next<U64>();
  } else {
    Fields end(tail.substr(at + kEnd.size()));
    disk = end.next<U16>();
    end.bytes(4);
    directory.members = end.next<U16>();
    directory.range.size = end.next<U32>();
    directory.range.offset = end.next<U32>();
  }
  if (disk != 0) throw UnsupportedError("a zip file that is split into several");

  const U64 end_offset = file.size() - tail_size + at;
  if (saturating_add(directory.range.offset, directory.range.size) > end_offset) {
    throw_damaged("its directory lies outside it");
  }
  directory.shift = end_offset - directory.range.end();
  directory.range.offset += directory.shift;
  return directory;
}

// Some programs on Windows write backslashes, with which the chunks would all look absent.
std::string_view separators_of(const ZipMember& member) {
  return member.made_by == kZipUnix ? "/" : "/\\";
}

// A name that is not UTF-8 is in code page 437, except on Unix, where a name is any bytes.
std::string decoded_name(std::string_view name, const ZipMember& member) {
  constexpr std::u32string_view kUpperHalf =
      U"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      U"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
  static_assert(kUpperHalf.size() == 128);
  if (member.made_by == kZipUnix || is_valid_utf8(name)) return std::string(name);
  std::u32string points;
  for (const unsigned char byte : name) points += byte < 128 ? byte : kUpperHalf[byte - 128];
  return to_utf8(points);
}

// Some tools write "./a" or "/a" for "a".
std::string key_of(std::string_view name, const ZipMember& member) {
  std::string key;
  while (!name.empty()) {
    const std::string_view part = name.substr(0, name.find_first_of(separators_of(member)));
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    if (part.empty() || part == ".") continue;
    if (!key.empty()) key += '/';
    key += part;
  }
  return decoded_name(key, member);
}

void apply_zip64_field(Fields extra, ZipMember& member) {
  while (extra.left() >= 4) {
    const U16 id = extra.next<U16>();
    const std::size_t size = extra.next<U16>();
    Fields field(extra.bytes(std::min(size, extra.left())));
    if (id != kZip64Field) continue;
    for (U64* number : {&member.size, &member.stored_size, &member.header_offset}) {
      if (*number == kMax32) *number = field.next<U64>();
    }
    return;
  }
}

// Nothing for a folder.
std::optional<ZipMember> read_entry(RangeReader& reader) {
  Fields entry = reader.take(kDirectoryEntrySize);
  if (entry.bytes(4) != kDirectoryEntry) throw_damaged("a directory entry has no signature");
  ZipMember member;
  member.made_by = entry.next<U16>() >> 8U;
  entry.bytes(2);
  const U16 flags = entry.next<U16>();
  member.method_flags = flags & kMethodFlags;
  member.method = entry.next<U16>();
  member.dos_time = entry.next<U32>();
  member.crc = entry.next<U32>();
  member.stored_size = entry.next<U32>();
  member.size = entry.next<U32>();
  const std::size_t name_size = entry.next<U16>();
  const std::size_t extra_size = entry.next<U16>();
  const std::size_t comment_size = entry.next<U16>();
  entry.bytes(4);
  member.attributes = entry.next<U32>();
  member.header_offset = entry.next<U32>();

  Fields rest = reader.take(name_size + extra_size + comment_size);
  const std::string_view name = rest.bytes(name_size);
  apply_zip64_field(Fields(rest.bytes(extra_size)), member);
  member.key = key_of(name, member);
  if (!member.key.empty() && !is_valid_key(member.key)) {
    throw StoreError(EINVAL, "a member's name may not have a '..' part or a NUL", {}, name);
  }
  if (member.key.empty() || name.find_last_of(separators_of(member)) == name.size() - 1)
    return std::nullopt;
  if ((flags & kEncryptedFlag) != 0) throw UnsupportedError("an encrypted zip member", {}, name);
  return member;
}

// Builds a record from little-endian fields.
class Record {
 public:
  Record& bytes(std::string_view text) {
    text_ += text;
    return *this;
  }

  // A number that is too large becomes all ones.
  template <class T>
  Record& add(U64 number) {
    const auto field = static_cast<T>(std::min<U64>(number, std::numeric_limits<T>::max()));
    return bytes(text_of(std::as_bytes(std::span(&field, 1))));
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Adds the fields that a local header and a directory entry share, up to the size of `extra`. If
// there is an extra field, the member's sizes are in it.
Record& add_common_fields(Record& record, const ZipMember& member, std::string_view extra) {
  const bool zip64 = !extra.empty();
  const U16 version = member.method > kZipDeflated ? 63 : zip64 ? kZip64Version : 20;
  return record.add<U16>(version)
      .add<U16>(member.method_flags | (is_valid_utf8(member.key) ? kUtf8Flag : 0U))
      .add<U16>(member.method)
      .add<U32>(member.dos_time)
      .add<U32>(member.crc)
      .add<U32>(zip64 ? kMax32 : member.stored_size)
      .add<U32>(zip64 ? kMax32 : member.size)
      .add<U16>(member.key.size())
      .add<U16>(extra.size());
}

// Empty if every number fits without it.
std::string zip64_field(std::initializer_list<U64> numbers) {
  if (std::max(numbers) < kMax32) return {};
  Record field;
  field.add<U16>(kZip64Field).add<U16>(numbers.size() * sizeof(U64));
  for (const U64 number : numbers) field.add<U64>(number);
  return field.text();
}

}  // namespace

void read_exactly(const Snapshot& file, U64 offset, MutableByteSpan into) {
  const ReadRequest request = {offset, into};
  if (!file.read({&request, 1})) throw StoreError(ESTALE, "the zip file has been replaced");
}

std::vector<ZipMember> read_zip_directory(const Snapshot& file) {
  const Directory directory = find_directory(file);
  std::vector<ZipMember> members;
  U64 entries = 0;
  for (RangeReader reader(file, directory.range); !reader.done(); ++entries) {
    std::optional<ZipMember> member = read_entry(reader);
    if (!member) continue;
    member->header_offset = saturating_add(member->header_offset, directory.shift);
    members.push_back(std::move(*member));
  }
  // Tools without Zip64 let the count wrap around, or stop at its limit.
  const bool overflowed = entries > kMax16 && (directory.members == kMax16 ||
                                               directory.members == entries % (kMax16 + 1));
  if (entries != directory.members && !overflowed) {
    throw_damaged("its directory does not have as many entries as it says");
  }
  return members;
}

U64 find_zip_data(const Snapshot& file, const ZipMember& member) {
  const auto require = [](bool holds, const char* cause) {
    if (!holds) throw CorruptChunkError(cause);
  };
  const auto read_header = [&](std::size_t name_size) {
    require(saturating_add(member.header_offset, kLocalHeaderSize + name_size) <= file.size(),
            "the zip member starts outside the file");
    return read_text(file, member.header_offset, kLocalHeaderSize + name_size);
  };
  // The name is almost always the key, so one read is enough.
  std::string header = read_header(member.key.size());
  require(header.starts_with(kLocalHeader), "the zip member has no header");
  Fields sizes(std::string_view(header).substr(kLocalHeaderSize - 4));
  const std::size_t name_size = sizes.next<U16>();
  const std::size_t extra_size = sizes.next<U16>();
  if (name_size != member.key.size()) header = read_header(name_size);
  require(key_of(std::string_view(header).substr(kLocalHeaderSize), member) == member.key,
          "the zip member's header has another name");

  const U64 start = member.header_offset + header.size() + extra_size;
  require(saturating_add(start, member.stored_size) <= file.size(),
          "the zip member ends outside the file");
  return start;
}

std::string zip_local_header(const ZipMember& member) {
  const std::string extra = zip64_field({member.size, member.stored_size});
  Record record;
  add_common_fields(record.bytes(kLocalHeader), member, extra);
  return record.bytes(member.key).bytes(extra).text();
}

std::string zip_directory_entry(const ZipMember& member) {
  const std::string extra = zip64_field({member.size, member.stored_size, member.header_offset});
  Record record;
  record.bytes(kDirectoryEntry).add<std::uint8_t>(kZip64Version).add<std::uint8_t>(member.made_by);
  add_common_fields(record, member, extra);
  record.add<U16>(0).add<U16>(0).add<U16>(0);  // comment size, disk, internal attributes
  record.add<U32>(member.attributes).add<U32>(extra.empty() ? member.header_offset : kMax32);
  return record.bytes(member.key).bytes(extra).text();
}

std::string zip_end_records(U64 members, ByteRange directory, std::string_view comment) {
  Record record;
  if (!comment.empty() || members >= kMax16 || directory.offset >= kMax32 ||
      directory.size >= kMax32) {
    record.bytes(kEnd64).add<U64>(kEnd64Size - 12).add<U16>(kZip64Version).add<U16>(kZip64Version);
    record.add<U32>(0).add<U32>(0).add<U64>(members).add<U64>(members);
    record.add<U64>(directory.size).add<U64>(directory.offset);
    record.bytes(kEnd64Locator).add<U32>(0).add<U64>(directory.end()).add<U32>(1);
  }
  record.bytes(kEnd).add<U16>(0).add<U16>(0).add<U16>(members).add<U16>(members);
  return record.add<U32>(directory.size)
      .add<U32>(directory.offset)
      .add<U16>(comment.size())
      .bytes(comment)
      .text();
}

U32 dos_time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  localtime_r(&now, &local);
  const auto field = [](int value, unsigned shift) { return static_cast<U32>(value) << shift; };
  return field(std::clamp(local.tm_year - 80, 0, 127), 25) | field(local.tm_mon + 1, 21) |
         field(local.tm_mday, 16) | field(local.tm_hour, 11) | field(local.tm_min, 5) |
         field(local.tm_sec / 2, 0);
}

}  // namespace blazarr
