#include "store/zip/zip_entry.h"

#include <fmt/format.h>
#include <libdeflate.h>

#include "base/arithmetic.h"
#include "base/mutex.h"
#include "base/text.h"
#include "codec/compressors/contexts.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "store/contract.h"

namespace blazarr {
namespace {

// The best that deflate can do is 258 bytes for two bits.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

// Runs `work`, and adds the store and key to its errors.
template <class Work>
auto located(std::string_view store, std::string_view key, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    error.locate(store, key);
    throw;
  }
}

bool cover_in_order(std::span<const ReadRequest> requests, std::uint64_t size) {
  std::uint64_t end = 0;
  for (const ReadRequest& request : requests) {
    if (request.offset != end) return false;
    end += request.into.size();
  }
  return end == size;
}

class SpooledEntry final : public Snapshot {
 public:
  explicit SpooledEntry(ZipTable::Pointer entry) : entry_(std::move(entry)) {}

  std::uint64_t size() const override { return entry_->spooled->size(); }
  bool is_current() const override { return !entry_->superseded; }
  std::uint64_t version() const override { return entry_->number(); }
  bool read(std::span<const ReadRequest> requests) const override {
    return entry_->spooled->read(requests);
  }

 private:
  ZipTable::Pointer entry_;
};

// A member that is stored or deflated.
class Member final : public Snapshot {
 public:
  explicit Member(ZipTable::Pointer entry)
      : entry_(std::move(entry)), start_(find_zip_data(*entry_->archive->file, member())) {
    const std::uint64_t stored_size = member().stored_size;
    if (is_stored() && stored_size != size()) {
      throw CorruptChunkError("the zip member is not compressed, yet has two sizes");
    }
    // No compressor comes near doubling its input.
    if (size() > saturating_multiply(stored_size, kMaxDeflateRatio) ||
        stored_size / 2 > size() + 64 * kKiB) {
      throw CorruptChunkError("the zip member's two sizes do not fit each other");
    }
  }

  std::uint64_t size() const override { return member().size; }
  // A deflated member is never current, so that no later call keeps the inflated bytes, and no
  // forked child meets the mutex.
  bool is_current() const override { return is_stored() && !entry_->superseded; }
  bool may_be_kept() const override { return is_stored(); }
  std::uint64_t version() const override {
    return is_stored() ? entry_->number() : Snapshot::version();
  }

  bool read(std::span<const ReadRequest> requests) const override {
    located(entry_->archive->name, member().key, [&] {
      for (const ReadRequest& request : requests) check_within(request, size());
      const bool is_whole = cover_in_order(requests, size());
      if (is_stored()) {
        for (const ReadRequest& request : requests) read_stored(request.offset, request.into);
        if (is_whole) check_crc(requests);
      } else if (is_whole && requests.size() == 1) {
        inflate(requests[0].into);
      } else {
        read_from_memory(inflated(), requests);
      }
    });
    return true;
  }

 private:
  const ZipMember& member() const { return entry_->member; }
  bool is_stored() const { return member().method == kZipStored; }

  void read_stored(std::uint64_t offset, MutableByteSpan into) const {
    read_exactly(*entry_->archive->file, start_ + offset, into);
  }

  void check_crc(std::span<const ReadRequest> whole) const {
    std::uint32_t crc = 0;
    for (const ReadRequest& part : whole) {
      if (!part.into.empty()) crc = libdeflate_crc32(crc, part.into.data(), part.into.size());
    }
    if (crc != member().crc) throw CorruptChunkError("the zip member fails its CRC check");
  }

  ByteSpan inflated() const {
    const MutexLock lock(mutex_);
    if (!inflated_) {
      if (size() > setting::max_chunk_bytes()) {
        throw LimitError(fmt::format("the zip member inflates to {}, over max_chunk_bytes ({})",
                                     format_size(size()), format_size(setting::max_chunk_bytes())));
      }
      auto bytes = std::make_unique_for_overwrite<std::byte[]>(size());
      inflate({bytes.get(), size()});
      inflated_ = std::move(bytes);
    }
    return {inflated_.get(), size()};
  }

  void inflate(MutableByteSpan into) const {
    Scratch scratch;
    const MutableByteSpan stored = scratch.reserve(member().stored_size);
    read_stored(0, stored);
    const Borrowed<DeflateDecoder> decoder;
    if (libdeflate_deflate_decompress(decoder->get(), stored.data(), stored.size(), into.data(),
                                      into.size(), nullptr) != LIBDEFLATE_SUCCESS) {
      throw CorruptChunkError("the zip member does not inflate to the size that it states");
    }
    const ReadRequest whole = {.into = into};
    check_crc({&whole, 1});
  }

  ZipTable::Pointer entry_;
  std::uint64_t start_;
  mutable Mutex mutex_;
  mutable std::unique_ptr<std::byte[]> inflated_ GUARDED_BY(mutex_);
};

}  // namespace

ZipTable::Map read_zip_entries(const std::shared_ptr<const ZipArchive>& archive) {
  ZipTable::Map entries;
  for (ZipMember& member :
       located(archive->name, {}, [&] { return read_zip_directory(*archive->file); })) {
    auto entry = std::make_shared<ZipEntry>();
    entry->member = std::move(member);
    entry->archive = archive;
    entries.insert_or_assign(entries.end(), entry->member.key, entry);
  }
  return entries;
}

std::shared_ptr<const Snapshot> open_zip_entry(ZipTable::Pointer entry) {
  if (!entry) return nullptr;
  if (entry->spooled) return std::make_shared<SpooledEntry>(std::move(entry));
  const ZipMember& member = entry->member;
  return located(entry->archive->name, member.key, [&]() -> std::shared_ptr<const Snapshot> {
    if (member.method == kZipStored || member.method == kZipDeflated) {
      return std::make_shared<Member>(entry);
    }
    throw UnsupportedError(fmt::format(
        "zip compression method {}: only stored and deflated members are read", member.method));
  });
}

}  // namespace blazarr
