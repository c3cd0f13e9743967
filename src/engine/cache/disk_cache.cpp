#include "engine/cache/disk_cache.h"

#include <fmt/format.h>

#include <array>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/hash.h"
#include "os/fork.h"
#include "runtime/buffer.h"
#include "store/contract.h"
#include "store/http/digest.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

std::string hash_of_object(const std::string& identity) {
  return remote::hex(remote::sha256(identity).substr(0, 20));
}

CachedVersion version_of(const Snapshot& snapshot) {
  const std::optional<Snapshot::Times> times = snapshot.times();
  return {snapshot.etag(), snapshot.size(),
          times ? std::chrono::nanoseconds(times->written.time_since_epoch()).count() : 0};
}

bool is_same_version(const CachedVersion& a, const CachedVersion& b) {
  return a.etag == b.etag && a.size == b.size;
}

ByteRange range_of(FirstRead first, std::uint64_t size) {
  if (first.part == FirstRead::Part::kWhole) return {0, size <= first.size ? size : 0};
  const std::uint64_t count = std::min(first.size, size);
  return {first.part == FirstRead::Part::kEnd ? size - count : 0, count};
}

}  // namespace

// One version of an object. What is not in the folder is fetched, and added to it.
class DiskCache::Object final : public Snapshot {
 public:
  Object(std::shared_ptr<DiskCache> cache, std::shared_ptr<Store> store, std::string key,
         std::uint64_t metadata, CachedVersion version)
      : cache_(std::move(cache)),
        store_(std::move(store)),
        key_(std::move(key)),
        identity_(store_->identity("") + key_),
        hash_(hash_of_object(identity_)),
        metadata_(metadata),
        version_(std::move(version)) {}

  // Holds the range that is read first. Returns false if the server has another version by now.
  bool hold(FirstRead first) {
    const ByteRange wanted = range_of(first, size());
    Buffer<std::byte> bytes(wanted.size);
    if (wanted.size > 0 && !read_beyond_held({wanted.offset, bytes.span()})) return false;
    held_ = wanted;
    bytes_ = std::move(bytes);
    return true;
  }

  bool hold_from(const Snapshot& fetched, FirstRead first) {
    held_ = range_of(first, size());
    bytes_ = Buffer<std::byte>(held_.size);
    const ReadRequest request = {held_.offset, bytes_.span()};
    if (!fetched.read({&request, 1})) return false;
    CachedRange::add(cache_->folder_, hash_, hash_, version_, held_.offset, bytes_.span());
    return true;
  }

  std::uint64_t size() const override { return version_.size; }
  std::string etag() const override { return version_.etag; }
  std::uint64_t version() const override {
    return hash_of({std::hash<std::string>()(version_.etag), size()});
  }

  std::optional<ByteSpan> in_memory() const override {
    return held_.size == size() ? std::optional<ByteSpan>(bytes_.span()) : std::nullopt;
  }

  bool is_current() const override {
    const std::optional<CachedVersion> checked =
        cache_->checked_version(store_, identity_, metadata_);
    return checked && is_same_version(*checked, version_);
  }

  std::optional<Times> times() const override {
    if (version_.written == 0) return std::nullopt;
    const std::chrono::system_clock::time_point written{std::chrono::nanoseconds(version_.written)};
    return Times{written, written};
  }

  bool read(std::span<const ReadRequest> requests) const override {
    return std::ranges::all_of(requests, [&](ReadRequest request) {
      check_within(request, size());
      if (request.offset >= held_.offset && request.offset < held_.end()) {
        const std::uint64_t count = std::min(request.into.size(), held_.end() - request.offset);
        copy_bytes(bytes_.span().subspan(request.offset - held_.offset, count),
                   request.into.data());
        request = {request.offset + count, request.into.subspan(count)};
      }
      return request.into.empty() || read_beyond_held(request);
    });
  }

 private:
  std::string name_of(ByteRange range) const {
    return fmt::format("{}.d/{:016x}-{:016x}-{:016x}", hash_, version(), range.offset, range.size);
  }

  struct NamedRange {
    std::string name;
    ByteRange range;
  };

  // The ranges of this version in the folder, in order.
  std::vector<NamedRange> cached_ranges(std::optional<ByteRange> head) const {
    const std::string start = fmt::format("{}.d/{:016x}-", hash_, version());
    std::vector<NamedRange> ranges;
    if (head) ranges.push_back({hash_, *head});
    for (const std::string& name : cache_->folder_.list(hash_ + ".d")) {
      if (!name.starts_with(start)) continue;
      std::string_view numbers = std::string_view(name).substr(start.size());
      const auto offset = parse_number<std::uint64_t>(take_until(numbers, '-'), 16);
      const auto count = parse_number<std::uint64_t>(numbers, 16);
      if (offset && count) ranges.push_back({name, {*offset, *count}});
    }
    std::ranges::sort(ranges, {}, [](const NamedRange& one) { return one.range.offset; });
    return ranges;
  }

  std::optional<CachedRange> open_range(const std::string& name) const {
    std::optional<CachedRange> file = CachedRange::open(cache_->folder_, name, hash_);
    if (file && !is_same_version(file->version(), version_)) file.reset();
    return file;
  }

  static bool read_from(const std::optional<CachedRange>& file, const ReadRequest& request) {
    return file && file->range().offset <= request.offset &&
           request.offset + request.into.size() <= file->range().end() &&
           file->read(request.offset, request.into);
  }

  // What is missing comes in one request, from the first gap to the last.
  bool read_beyond_held(const ReadRequest& request) const {
    const ByteRange wanted = {request.offset, request.into.size()};
    std::optional<ByteRange> head;
    if (const std::optional<CachedRange> file = open_range(hash_)) {
      if (read_from(file, request)) return true;
      head = file->range();
    }
    if (read_from(open_range(name_of(wanted)), request)) return true;
    const auto part = [&](std::uint64_t begin, std::uint64_t end) {
      return ReadRequest{begin, request.into.subspan(begin - wanted.offset, end - begin)};
    };
    std::uint64_t reached = wanted.offset;
    std::uint64_t gaps_begin = wanted.end();
    std::uint64_t gaps_end = 0;
    const auto note_gap_up_to = [&](std::uint64_t end) {
      if (end <= reached) return;
      gaps_begin = std::min(gaps_begin, reached);
      gaps_end = end;
    };
    for (const auto& [name, range] : cached_ranges(head)) {
      const std::uint64_t begin = std::max(range.offset, reached);
      const std::uint64_t end = std::min(range.end(), wanted.end());
      if (begin >= end) continue;
      if (!read_from(open_range(name), part(begin, end))) {
        cache_->folder_.remove(name);
        continue;
      }
      note_gap_up_to(begin);
      reached = end;
    }
    note_gap_up_to(wanted.end());
    return gaps_begin >= gaps_end || fetch(part(gaps_begin, gaps_end));
  }

  bool fetch(const ReadRequest& request) const {
    const std::uint64_t range_bytes = IoScheduler(*store_).range_bytes();
    const bool comes_in_ranges = range_bytes > 0 && request.into.size() > 2 * range_bytes;
    const std::shared_ptr<const Snapshot> latest = store_->open_for(
        key_, {.size = comes_in_ranges ? kMiB : request.into.size(), .offset = request.offset});
    if (!latest || !is_same_version(version_of(*latest), version_) ||
        !latest->read({&request, 1})) {
      cache_->forget_checks(identity_);
      return false;
    }
    CachedRange::add(cache_->folder_, name_of({request.offset, request.into.size()}), hash_,
                     version_, request.offset, request.into);
    return true;
  }

  std::shared_ptr<DiskCache> cache_;
  std::shared_ptr<Store> store_;
  std::string key_;
  std::string identity_;
  std::string hash_;
  std::uint64_t metadata_;
  CachedVersion version_;
  ByteRange held_;
  Buffer<std::byte> bytes_;
};

std::shared_ptr<const Snapshot> DiskCache::open(const std::shared_ptr<Store>& store,
                                                const std::string& key, FirstRead first,
                                                std::uint64_t metadata) {
  const std::uint64_t epoch = epoch_;
  const std::string identity = store->identity("") + key;
  const std::string hash = hash_of_object(identity);
  const std::optional<CachedVersion> checked = checked_version(store, identity, metadata);
  // The file is closed during the request, since hundreds of those may be under way.
  std::optional<CachedVersion> version;
  if (const std::optional<CachedRange> head = CachedRange::open(folder_, hash, hash))
    version = head->version();
  if (version &&
      (checked ? is_same_version(*checked, *version) : store->has_etag(key, version->etag))) {
    note_check(identity, {store, metadata, *version}, epoch);
    auto object = std::make_shared<Object>(shared_from_this(), store, key, metadata, *version);
    if (object->hold(first)) return object;
  }
  std::shared_ptr<const Snapshot> fetched = store->open_for(key, first);
  if (!fetched || fetched->etag().empty()) return fetched;
  auto object =
      std::make_shared<Object>(shared_from_this(), store, key, metadata, version_of(*fetched));
  if (!object->hold_from(*fetched, first)) return fetched;
  note_check(identity, {store, metadata, version_of(*fetched)}, epoch);
  return object;
}

std::optional<CachedVersion> DiskCache::checked_version(const std::shared_ptr<Store>& store,
                                                        const std::string& identity,
                                                        std::uint64_t metadata) const {
  const LeafLock lock(this);
  const auto found = checks_.find(identity);
  if (found == checks_.end() || found->second.metadata != metadata ||
      found->second.by.owner_before(store) || store.owner_before(found->second.by))
    return std::nullopt;
  return found->second.version;
}

void DiskCache::note_check(const std::string& identity, Check check, std::uint64_t epoch) {
  constexpr std::size_t kMostChecks = 1 << 18;
  decltype(checks_) dropped;
  const LeafLock lock(this);
  if (checks_.size() >= kMostChecks) checks_.swap(dropped);
  if (epoch == epoch_) checks_.insert_or_assign(identity, std::move(check));
}

void DiskCache::forget_checks(const std::string& start) {
  const LeafLock lock(this);
  ++epoch_;
  for (auto check = checks_.lower_bound(start);
       check != checks_.end() && check->first.starts_with(start);)
    check = checks_.erase(check);
}

void DiskCache::discard(const Store& store, const std::string& key) const {
  const std::string hash = hash_of_object(store.identity("") + key);
  folder_.remove(hash);
  for (const std::string& name : folder_.list(hash + ".d")) folder_.remove(name);
}

}  // namespace blazarr
