// Keys and their latest versions in memory, with optimistic commits. Keys are spread over parts
// with a lock each, so threads that work on different keys seldom meet.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "blazarr/store.h"
#include "os/fork.h"
#include "store/key.h"

namespace blazarr {

// The base of what a `KeyTable` holds.
struct Version {
  // As `Snapshot::version`. It is seldom needed, so it is assigned on first use.
  std::uint64_t number() const {
    std::uint64_t known = lazy_number.load();
    if (known == 0) lazy_number.compare_exchange_strong(known, unique_number());
    return lazy_number.load();
  }

  mutable std::atomic<bool> superseded = false;
  mutable std::atomic<std::uint64_t> lazy_number = 0;
};

enum class CommitResult : std::uint8_t { kDone, kConflict, kSealed };

template <std::derived_from<Version> Value>
class KeyTable {
 public:
  using Pointer = std::shared_ptr<const Value>;
  using Map = std::map<std::string, Pointer, std::less<>>;

  // A table that is `constant` takes no commits, and so is read without a lock.
  explicit KeyTable(Map entries = {}, bool constant = false)
      : parts_(constant ? 1 : kParts), constant_(constant), sealed_(constant) {
    while (!entries.empty()) {
      Part& part = parts_[part_of(entries.begin()->first)];
      part.insert(part.end(), entries.extract(entries.begin()));
    }
  }

  Pointer find(std::string_view key) const {
    const Part& part = parts_[part_of(key)];
    const auto lock = lock_unless_constant(part);
    const auto found = part.find(key);
    return found == part.end() ? nullptr : found->second;
  }

  // Gives `key` a value, or erases it if `value` is null. If `expected` is given and is not the
  // key's latest version, nothing changes.
  CommitResult commit(const std::string& key, Pointer value,
                      const std::optional<Pointer>& expected) {
    Part& part = parts_[part_of(key)];
    Pointer old;  // freed after the lock is released
    const LeafLock lock(&part);
    if (sealed_) return CommitResult::kSealed;
    const auto found = part.find(key);
    if (found != part.end()) old = found->second;
    if (expected && *expected != old) return CommitResult::kConflict;
    if (value) {
      part.insert_or_assign(found, key, std::move(value));
    } else if (old) {
      part.erase(found);
    }
    if (old) old->superseded = true;
    return CommitResult::kDone;
  }

  FolderListing list_folder(std::string_view folder) const {
    const std::string prefix = folder_prefix(folder);
    FolderListing listing;
    for (const Part& part : parts_) add_names(part, prefix, listing);
    std::vector<std::string>& folders = listing.folders;
    std::ranges::sort(folders);
    folders.erase(std::unique(folders.begin(), folders.end()), folders.end());
    return listing;
  }

  // Refuses commits until `unseal`, and gives the entries.
  Map seal() {
    sealed_ = true;
    Map entries;
    for (const Part& part : parts_) {
      const LeafLock lock(&part);
      entries.insert(part.begin(), part.end());
    }
    return entries;
  }
  void unseal() { sealed_ = constant_; }

  // Marks every version as superseded, and drops the entries unless the table is constant.
  void retire() {
    sealed_ = true;
    for (Part& part : parts_) {
      Part old;
      if (!constant_) {
        const LeafLock lock(&part);
        old.swap(part);
      }
      for (const auto& entry : constant_ ? part : old) entry.second->superseded = true;
    }
  }

 private:
  static constexpr std::size_t kParts = 64;
  struct alignas(64) Part : Map {};

  std::size_t part_of(std::string_view key) const {
    return constant_ ? 0 : std::hash<std::string_view>()(key) % kParts;
  }

  std::optional<LeafLock> lock_unless_constant(const Part& part) const {
    if (constant_) return std::nullopt;
    return std::optional<LeafLock>(std::in_place, &part);
  }

  void add_names(const Part& part, const std::string& prefix, FolderListing& listing) const {
    const auto lock = lock_unless_constant(part);
    auto entry = part.lower_bound(prefix);
    while (entry != part.end() && entry->first.starts_with(prefix)) {
      const std::size_t slash = entry->first.find('/', prefix.size());
      if (slash == std::string::npos) {
        listing.keys.push_back(entry->first.substr(prefix.size()));
        ++entry;
      } else {
        listing.folders.push_back(entry->first.substr(prefix.size(), slash - prefix.size()));
        entry = part.lower_bound(entry->first.substr(0, slash) + static_cast<char>('/' + 1));
      }
    }
  }

  // Each part is guarded by the `LeafLock` of its own address.
  std::vector<Part> parts_;
  bool constant_;
  std::atomic<bool> sealed_;
};

}  // namespace blazarr
