#include "store/range/source_file.h"

#include <fmt/format.h>

#include <cerrno>

#include "blazarr/errors.h"
#include "os/fork.h"
#include "store/local/file_snapshot.h"

namespace blazarr {
namespace {

std::optional<std::chrono::system_clock::time_point> modified_at(const Snapshot& file) {
  if (const auto* local = dynamic_cast<const KeptFile*>(&file)) return local->modified();
  const std::optional<Snapshot::Times> times = file.times();
  return times ? std::optional(times->written) : std::nullopt;
}

}  // namespace

std::string SourceFile::address() const {
  std::string text = store_->name();
  return text.append(text.ends_with('/') ? "" : "/").append(key_);
}

std::optional<std::string> SourceFile::known_etag() const {
  const LeafLock lock(this);
  return first_seen_ ? std::optional(first_seen_->etag) : std::nullopt;
}

void SourceFile::fail(int code, std::string_view fault) const {
  throw StoreError(code, fmt::format("the file '{}' {}", address(), fault));
}

void SourceFile::throw_changed() const { fail(ESTALE, "has changed since it was first read"); }

std::shared_ptr<const Snapshot> SourceFile::open(FirstRead first) const {
  std::shared_ptr<const Snapshot> file = store_->open_for(key_, first);
  if (!file) fail(ENOENT, "is absent");
  if (!holds_many_) return file;
  const auto time = modified_at(*file);
  const remote::ObjectVersion version = {
      .size = file->size(),
      .etag = file->etag(),
      .last_modified = time ? std::to_string(time->time_since_epoch().count()) : ""};
  const bool is_local = !is_remote();
  {
    const LeafLock lock(this);
    if (!first_seen_) first_seen_ = version;
    if (!first_seen_->differs_from(version)) {
      if (is_local) kept_ = file;
      return file;
    }
  }
  throw_changed();
}

std::shared_ptr<const Snapshot> SourceFile::kept() const {
  if (!holds_many_) return nullptr;
  std::shared_ptr<const Snapshot> file;
  {
    const LeafLock lock(this);
    file = kept_.lock();
  }
  return file && file->is_current() ? file : nullptr;
}

void SourceFile::check(const Snapshot& file, ByteRange range, const FileCheck& recorded) const {
  if (!recorded.etag.empty() && remote::unquoted(recorded.etag) != remote::unquoted(file.etag())) {
    fail(ESTALE, "has changed: its ETag is not the one that the reference records");
  }
  if (recorded.not_after) {
    const auto time = modified_at(file);
    if (!time)
      fail(ESTALE, "may have changed: its server tells no time to compare with the reference's");
    if (*time > *recorded.not_after)
      fail(ESTALE, "has changed since the time that the reference records");
  }
  if (range.end() > file.size()) {
    fail(EIO, fmt::format("is too short: it has {} bytes, and the reference ends at {}",
                          file.size(), range.end()));
  }
}

}  // namespace blazarr
