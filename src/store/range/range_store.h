// The base of the read-only stores in which a key is some bytes, or a range of another store's
// value. Such a store never changes: a file that does is an error.
#pragma once

#include <array>

#include "blazarr/store.h"
#include "store/range/source_file.h"

namespace blazarr {

struct Reference {
  // The value itself, unless there is a `file`.
  ByteSpan bytes = {};
  std::shared_ptr<const void> owner_of_bytes = {};

  std::shared_ptr<const SourceFile> file = {};
  // Nothing for the whole file.
  std::optional<ByteRange> range = {};
  FileCheck check = {};

  // If given, the range holds the value in a wrapping, as a zip member does, and this takes it out
  // of the file. It needs at most the range's first `header_bytes` for that.
  std::function<std::shared_ptr<const Snapshot>(std::shared_ptr<const Snapshot> file)> unwrap = {};
  std::uint64_t header_bytes = 0;
};

class RangeStore : public Store {
 public:
  std::string name() const final { return name_; }
  std::string identity(std::string_view folder) const final;
  bool read_only() const final { return true; }
  int concurrency() const final { return concurrency_; }
  RequestCost request_cost() const final;

  std::shared_ptr<const Snapshot> open(std::string_view key) final { return open_for(key, {}); }
  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) final;
  void open_each(std::span<const std::string> keys,
                 const std::function<void(std::size_t, const Snapshot*)>& use) final;
  std::optional<std::uint64_t> peek_version(std::string_view key) final;
  bool has_etag(std::string_view key, std::string_view etag) final;
  bool holds_ranges() const final { return true; }
  std::optional<RangeInFile> place_of(std::string_view key) final;
  std::unique_ptr<Transaction> begin(std::string_view key) final;

 protected:
  // `identity` is the same in every process for the same contents. `concurrency` is the most that a
  // file's store may have.
  RangeStore(std::string name, std::string identity, int concurrency)
      : name_(std::move(name)), identity_(std::move(identity)), concurrency_(concurrency) {}

  // Nothing if the key is absent.
  virtual std::optional<Reference> find(std::string_view key) = 0;

 private:
  std::optional<Reference> find_checked(std::string_view key);
  std::shared_ptr<const Snapshot> open_file(const Reference& reference, FirstRead first);
  std::shared_ptr<const Snapshot> value_in(std::shared_ptr<const Snapshot> file,
                                           const Reference& reference, FirstRead first) const;

  std::string name_;
  std::string identity_;
  int concurrency_;
  // Keeps the local files open that were opened last. A `LeafLock` on it guards both members.
  std::array<std::shared_ptr<const Snapshot>, 32> open_files_;
  std::size_t files_opened_ = 0;
};

}  // namespace blazarr
