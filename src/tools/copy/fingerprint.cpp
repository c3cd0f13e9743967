#include "tools/copy/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "runtime/parallel.h"
#include "store/local/local_store.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

void add_file(const std::string& path, Fingerprint& fingerprint) {
  FileStatus status = {};
  if (FileSystem::native().fstatat(AT_FDCWD, path.c_str(), status, 0) < 0 ||
      !S_ISREG(status.st_mode))
    return;
  for (const std::int64_t number :
       {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}) {
    fingerprint.add(number);
  }
}

void add_sample(Store& store, const std::string& key, Fingerprint& fingerprint) {
  std::array<std::byte, 256> start = {};
  retry_on_conflict([&] {
    const auto stored = store.open_for(key, {.size = start.size()});
    if (stored == nullptr) return true;
    const std::size_t size = std::min(start.size(), stored->size());
    fingerprint.add(text_of(SnapshotInput(*stored).fetch(0, std::span(start).first(size))));
    fingerprint.add(static_cast<std::int64_t>(stored->size()));
    return true;
  });
}

}  // namespace

// FNV-1a, since `std::hash` may differ between builds.
void Fingerprint::add(std::string_view text) {
  constexpr std::uint64_t kPrime = 0x100000001B3;
  for (const char c : text) hash_ = (hash_ ^ static_cast<unsigned char>(c)) * kPrime;
  hash_ = (hash_ ^ text.size()) * kPrime;
}

void Fingerprint::add(std::int64_t number) { add(text_of(std::as_bytes(std::span(&number, 1)))); }

std::string Fingerprint::text() const { return fmt::format("{:016x}", hash_); }

std::string fingerprint_contents(const StoredArray& array, const StoredChunks& stored_chunks) {
  Store& store = array.store();
  const std::string name = store.name();
  const bool is_local = local_context(store).has_value();
  const std::int64_t count = stored_chunks.stored_count();
  const auto key = [&](std::int64_t i) { return array.key(stored_chunks.position(i)); };
  Fingerprint fingerprint;
  for (std::int64_t i = 0; stored_chunks.listed() && i < count; ++i) {
    checkpoint();
    fingerprint.add(stored_chunks.stored(i));
    if (is_local) add_file(name + '/' + key(i), fingerprint);
  }
  if (is_local || count == 0) return fingerprint.text();
  if (name.starts_with('/')) add_file(name, fingerprint);
  add_sample(store, key(0), fingerprint);
  if (count > 1) add_sample(store, key(count - 1), fingerprint);
  return fingerprint.text();
}

}  // namespace blazarr
