// The records of a zip file, after PKWARE's APPNOTE.TXT: parsing and making them.
//
// Zip libraries do not say where a member's bytes are, and read them through one shared handle.
// Knowing the ranges lets every thread read members, and parts of them, on its own.
#pragma once

#include <string>
#include <vector>

#include "blazarr/store.h"

namespace blazarr {

inline constexpr std::uint16_t kZipStored = 0;
inline constexpr std::uint16_t kZipDeflated = 8;

// The value of `made_by` for Unix.
inline constexpr std::uint8_t kZipUnix = 3;

struct ZipMember {
  std::string key = {};
  std::uint16_t method = kZipStored;
  std::uint16_t method_flags = 0;  // settings of the compressor
  std::uint32_t dos_time = 0;
  std::uint32_t crc = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t size = 0;
  std::uint64_t header_offset = 0;
  // Permissions and the like, as the system `made_by` encodes them. By default: Unix, rw-r--r--.
  std::uint8_t made_by = kZipUnix;
  std::uint32_t attributes = 0100644U << 16U;
};

// Fills `into`, or throws: a zip file has no newer version to turn to.
void read_exactly(const Snapshot& file, std::uint64_t offset, MutableByteSpan into);

// The members that are not folders, in the directory's order. Throws `StoreError` for damage or a
// name with `..`, and `UnsupportedError` for encryption or a split archive.
std::vector<ZipMember> read_zip_directory(const Snapshot& file);

// The offset of the member's stored bytes, which lie within the file. Throws `CorruptChunkError`.
std::uint64_t find_zip_data(const Snapshot& file, const ZipMember& member);

// These use Zip64 where a number needs it.
std::string zip_local_header(const ZipMember& member);
std::string zip_directory_entry(const ZipMember& member);
// With a comment, which only `.ozx` files have, it always uses Zip64, as they should.
std::string zip_end_records(std::uint64_t members, ByteRange directory, std::string_view comment);

// The local time, as zip files hold it.
std::uint32_t dos_time_now();

}  // namespace blazarr
