// A file that references lead into.
#pragma once

#include "blazarr/store.h"
#include "store/http/download.h"

namespace blazarr {

// What a reference has recorded of its file.
struct FileCheck {
  std::string etag = {};
  std::optional<std::chrono::system_clock::time_point> not_after = {};
};

// Thread-safe. Its errors are `StoreError`s that name the file in their cause.
class SourceFile {
 public:
  SourceFile(std::shared_ptr<Store> store, std::string key, bool holds_many)
      : store_(std::move(store)),
        key_(std::move(key)),
        holds_many_(holds_many),
        identity_(std::hash<std::string>()(is_remote() ? store_->identity("") + key_ : address())) {
  }

  // It holds no secret.
  std::string address() const;
  // Unlike the address, it differs for files that only a query or a login tells apart.
  std::size_t identity() const { return identity_; }
  // The ETag that the file had when it was first opened, if it has been.
  std::optional<std::string> known_etag() const;
  bool is_remote() const { return store_->concurrency() > 0; }
  // Whether it is worth keeping open.
  bool holds_many() const { return holds_many_; }

  // Throws if the file is absent, or is not the version that was opened before.
  std::shared_ptr<const Snapshot> open(FirstRead first) const;
  // What `open` gave, if that is a local file that is still open and current.
  std::shared_ptr<const Snapshot> kept() const;

  // Throws unless the file has the range, and is as it was recorded.
  void check(const Snapshot& file, ByteRange range, const FileCheck& recorded) const;
  [[noreturn]] void throw_changed() const;

 private:
  [[noreturn]] void fail(int code, std::string_view fault) const;

  std::shared_ptr<Store> store_;
  std::string key_;
  bool holds_many_;
  std::size_t identity_;
  // `LeafLock(this)` guards these.
  mutable std::optional<remote::ObjectVersion> first_seen_;
  mutable std::weak_ptr<const Snapshot> kept_;
};

}  // namespace blazarr
