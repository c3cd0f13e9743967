#include "store/zip/zip_writer.h"

#include <libdeflate.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "store/zip/ozx.h"

namespace blazarr {
namespace {

// Gathers small members into large writes.
class Output {
 public:
  explicit Output(NewFile& file) : file_(file), buffer_(scratch_.reserve(kMiB)) {}

  std::uint64_t size() const { return flushed_ + used_; }

  // Adds between 1 and `most` bytes, which the caller fills.
  MutableByteSpan extend(std::uint64_t most) {
    if (used_ == buffer_.size()) flush();
    const MutableByteSpan space = buffer_.subspan(used_, std::min(most, buffer_.size() - used_));
    used_ += space.size();
    return space;
  }

  void append(std::string_view text) {
    for (ByteSpan rest = bytes_of(text); !rest.empty();) {
      const MutableByteSpan space = extend(rest.size());
      copy_bytes(rest.first(space.size()), space.data());
      rest = rest.subspan(space.size());
    }
  }

  void replace(std::uint64_t offset, std::string_view text) {
    if (offset >= flushed_) {
      copy_bytes(bytes_of(text), buffer_.data() + (offset - flushed_));
    } else {
      flush();
      file_.write(offset, bytes_of(text));
    }
  }

  void flush() {
    checkpoint();
    file_.write(flushed_, buffer_.first(used_));
    flushed_ += std::exchange(used_, 0);
  }

 private:
  NewFile& file_;
  Scratch scratch_;
  MutableByteSpan buffer_;
  std::uint64_t flushed_ = 0;
  std::size_t used_ = 0;
};

// Returns the member as it is in the output.
ZipMember write_member(const ZipEntry& entry, std::uint32_t now, Output& output) {
  const Snapshot& source = entry.spooled ? *entry.spooled : *entry.archive->file;
  const std::uint64_t start = entry.spooled ? 0 : find_zip_data(source, entry.member);
  ZipMember member = entry.member;
  member.header_offset = output.size();
  output.append(zip_local_header(member));
  for (std::uint64_t done = 0; done < member.stored_size;) {
    const MutableByteSpan space = output.extend(member.stored_size - done);
    read_exactly(source, start + done, space);
    if (entry.spooled) member.crc = libdeflate_crc32(member.crc, space.data(), space.size());
    done += space.size();
  }
  if (entry.spooled) {
    member.dos_time = now;
    output.replace(member.header_offset, zip_local_header(member));
  }
  return member;
}

}  // namespace

void write_zip(const ZipTable::Map& entries, std::string_view path, NewFile& file) {
  std::vector<ZipTable::Pointer> ordered;
  if (is_ozx(path)) {
    ordered = in_ozx_order(entries);
  } else {
    for (const auto& [key, entry] : entries) ordered.push_back(entry);
  }
  const std::uint32_t now = dos_time_now();
  Output output(file);
  std::string directory;
  for (const ZipTable::Pointer& entry : ordered) {
    try {
      directory += zip_directory_entry(write_member(*entry, now, output));
    } catch (Error& error) {
      if (entry->archive) error.locate(entry->archive->name, entry->member.key);
      throw;
    }
  }
  const ByteRange range = {output.size(), directory.size()};
  output.append(directory);
  output.append(zip_end_records(entries.size(), range, is_ozx(path) ? ozx_comment(entries) : ""));
  output.flush();
}

}  // namespace blazarr
