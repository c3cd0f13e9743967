#include "store/range/range_store.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/arithmetic.h"
#include "os/fork.h"
#include "runtime/buffer.h"
#include "store/contract.h"
#include "store/key.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kOnlyVersion = 1;
// These limit a request for several keys. The engine asks for less.
constexpr std::uint64_t kMostMergedGap = kMiB;
constexpr std::uint64_t kMostMergedBytes = 16 * kMiB;

class HeldValue final : public Snapshot {
 public:
  HeldValue(ByteSpan bytes, std::shared_ptr<const void> owner, std::string etag = {})
      : bytes_(bytes), owner_(std::move(owner)), etag_(std::move(etag)) {}

  std::uint64_t size() const override { return bytes_.size(); }
  std::optional<ByteSpan> in_memory() const override { return bytes_; }
  std::uint64_t version() const override { return kOnlyVersion; }
  std::string etag() const override { return etag_; }
  bool read(std::span<const ReadRequest> requests) const override {
    read_from_memory(bytes_, requests);
    return true;
  }

 private:
  ByteSpan bytes_;
  std::shared_ptr<const void> owner_;
  std::string etag_;
};

class RangeValue final : public Snapshot {
 public:
  RangeValue(std::shared_ptr<const SourceFile> file, std::shared_ptr<const Snapshot> whole,
             ByteRange range, std::string etag)
      : file_(std::move(file)), whole_(std::move(whole)), range_(range), etag_(std::move(etag)) {}

  std::uint64_t size() const override { return range_.size; }
  std::uint64_t version() const override { return kOnlyVersion; }
  std::string etag() const override { return etag_; }
  // A server is asked for this version with each read.
  bool is_current() const override { return file_->is_remote() || whole_->is_current(); }
  bool may_be_kept() const override { return whole_->may_be_kept(); }

  bool read(std::span<const ReadRequest> requests) const override {
    std::vector<ReadRequest> moved(requests.begin(), requests.end());
    for (ReadRequest& request : moved) {
      check_within(request, size());
      request.offset += range_.offset;
    }
    if (!whole_->read(moved)) file_->throw_changed();
    return true;
  }

 private:
  std::shared_ptr<const SourceFile> file_;
  std::shared_ptr<const Snapshot> whole_;
  ByteRange range_;
  std::string etag_;
};

// What to fetch of the file, for a caller that will read `first` of the value.
FirstRead first_read_of_file(const Reference& reference, FirstRead first) {
  if (!reference.range) return first;
  const auto [offset, size] = *reference.range;
  const bool is_at_end = first.part == FirstRead::Part::kEnd;
  if (first.part == FirstRead::Part::kWhole)
    return {.size = size - std::min(size, reference.header_bytes) <= first.size
                        ? size
                        : reference.header_bytes,
            .offset = offset};
  if (reference.unwrap) {
    return {.size = std::min(size, saturating_add(reference.header_bytes,
                                                  is_at_end || first.offset > 0 ? 0 : first.size)),
            .offset = offset};
  }
  const std::uint64_t start =
      is_at_end ? size - std::min(size, first.size) : std::min(first.offset, size - 1);
  return {.size = std::min(first.size, size - start), .offset = offset + start};
}

std::string etag_of_range(const std::string& of_file, const Reference& reference) {
  if (of_file.empty()) return {};
  return fmt::format("{} {} {:x}", of_file, reference.range.value_or(ByteRange()).offset,
                     reference.file->identity());
}

bool may_follow(const Reference& first, ByteRange merged, const std::optional<Reference>& next) {
  if (!next || !next->range || !next->file || next->file->identity() != first.file->identity())
    return false;
  return next->range->offset >= merged.offset &&
         next->range->offset <= saturating_add(merged.end(), kMostMergedGap) &&
         next->range->end() - merged.offset <= kMostMergedBytes;
}

}  // namespace

std::string RangeStore::identity(std::string_view folder) const {
  return identity_ + '/' + folder_prefix(folder);
}

RequestCost RangeStore::request_cost() const {
  RequestCost cost = Store::request_cost();
  if (concurrency_ > 0) cost.range_bytes = 4 * kMiB;
  return cost;
}

std::optional<std::uint64_t> RangeStore::peek_version(std::string_view key) {
  return find_checked(key) ? kOnlyVersion : 0;
}

// A file is asked about once, and not for each of its ranges.
bool RangeStore::has_etag(std::string_view key, std::string_view etag) {
  const std::optional<Reference> found = find_checked(key);
  const std::optional<std::string> known =
      found && found->file ? found->file->known_etag() : std::nullopt;
  return found && known ? etag_of_range(*known, *found) == etag : Store::has_etag(key, etag);
}

std::unique_ptr<Transaction> RangeStore::begin(std::string_view key) {
  throw ReadOnlyError("the store is read-only", name_, key);
}

std::optional<Reference> RangeStore::find_checked(std::string_view key) {
  check_key(key, name_);
  std::optional<Reference> found = located(*this, key, [&] { return find(key); });
  if (!found || !found->range) return found;
  if (saturating_add(found->range->offset, found->range->size) > INT64_MAX) {
    throw StoreError(EIO, "the reference's range lies beyond any file", name_, key);
  }
  return found->range->size == 0 ? Reference() : found;
}

std::optional<RangeInFile> RangeStore::place_of(std::string_view key) {
  const std::optional<Reference> found = find_checked(key);
  if (!found || !found->range || !found->file->is_remote()) return std::nullopt;
  return RangeInFile{found->file->identity(), *found->range};
}

std::shared_ptr<const Snapshot> RangeStore::open_file(const Reference& reference, FirstRead first) {
  const SourceFile& source = *reference.file;
  if (std::shared_ptr<const Snapshot> kept = source.kept()) return kept;
  std::shared_ptr<const Snapshot> file = source.open(first);
  if (source.is_remote() || !source.holds_many() || !file->may_be_kept()) return file;
  std::shared_ptr<const Snapshot> closed = file;
  const LeafLock lock(&open_files_);
  closed.swap(open_files_[files_opened_++ % open_files_.size()]);
  return file;
}

std::shared_ptr<const Snapshot> RangeStore::value_in(std::shared_ptr<const Snapshot> file,
                                                     const Reference& reference,
                                                     FirstRead first) const {
  const SourceFile& source = *reference.file;
  ByteRange range = reference.range.value_or(ByteRange{0, file->size()});
  source.check(*file, range, reference.check);
  const std::string etag = source.is_remote() ? etag_of_range(file->etag(), reference) : "";
  if (reference.unwrap) {
    file = reference.unwrap(std::move(file));
    range = {0, file->size()};
  }
  if (const std::optional<ByteSpan> bytes = file->in_memory()) {
    return std::make_shared<HeldValue>(bytes->subspan(range.offset, range.size), file, etag);
  }
  auto value = std::make_shared<RangeValue>(reference.file, std::move(file), range, etag);
  if (concurrency_ == 0 || first.part != FirstRead::Part::kWhole || range.size > first.size)
    return value;
  const auto buffer = std::make_shared<Buffer<std::byte>>(range.size);
  const ReadRequest whole = {.into = buffer->span()};
  std::ignore = value->read({&whole, 1});  // it throws instead
  return std::make_shared<HeldValue>(buffer->span(), buffer, etag);
}

std::shared_ptr<const Snapshot> RangeStore::open_for(std::string_view key, FirstRead first) {
  const std::optional<Reference> found = find_checked(key);
  if (!found) return nullptr;
  if (!found->file) return std::make_shared<HeldValue>(found->bytes, found->owner_of_bytes);
  return located(*this, key, [&] {
    return value_in(open_file(*found, first_read_of_file(*found, first)), *found, first);
  });
}

void RangeStore::open_each(std::span<const std::string> keys,
                           const std::function<void(std::size_t, const Snapshot*)>& use) {
  std::vector<std::optional<Reference>> found;
  found.reserve(keys.size());
  for (const std::string& key : keys) found.push_back(find_checked(key));
  for (std::size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
    const std::optional<Reference>& first = found[end++];
    if (!first || !first->range) {
      use(begin, open(keys[begin]).get());
      continue;
    }
    ByteRange merged = *first->range;
    for (; end < keys.size() && may_follow(*first, merged, found[end]); ++end) {
      merged.size = std::max(merged.size, found[end]->range->end() - merged.offset);
    }
    // The caller of a lone key may want only its size.
    const FirstRead wanted = {.size = end - begin > 1 ? merged.size : 0, .offset = merged.offset};
    const auto file = located(*this, keys[begin], [&] { return open_file(*first, wanted); });
    for (std::size_t i = begin; i < end; ++i) {
      use(i, located(*this, keys[i], [&] { return value_in(file, *found[i], {}); }).get());
    }
  }
}

}  // namespace blazarr
