// Keys and their latest versions in memory, with optimistic commits.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "blazarr/store.h"
#include "runtime/fork.h"
#include "store/key.h"

namespace blazarr {

// The base of what a `KeyTable` holds.
struct Version {
  mutable std::atomic<bool> superseded = false;
};

enum class CommitResult : std::uint8_t { kDone, kConflict, kSealed };

template <std::derived_from<Version> Value>
class KeyTable {
 public:
  using Pointer = std::shared_ptr<const Value>;
  using Map = std::map<std::string, Pointer, std::less<>>;

  // A table that is `constant` takes no commits, and so is read without a lock.
  explicit KeyTable(Map entries = {}, bool constant = false)
      : entries_(std::move(entries)), constant_(constant), sealed_(constant) {}

  Pointer find(std::string_view key) const {
    const auto lock = lock_unless_constant();
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second;
  }

  // Gives `key` a value, or erases it with null, provided it has the version `expected`, if any.
  CommitResult commit(const std::string& key, Pointer value,
                      const std::optional<Pointer>& expected) {
    Pointer old;  // freed after the lock is released
    const LeafLock lock(this);
    if (sealed_) return CommitResult::kSealed;
    const auto found = entries_.find(key);
    if (found != entries_.end()) old = found->second;
    if (expected && *expected != old) return CommitResult::kConflict;
    if (value) {
      entries_.insert_or_assign(found, key, std::move(value));
    } else if (old) {
      entries_.erase(found);
    }
    if (old) old->superseded = true;
    return CommitResult::kDone;
  }

  FolderListing list_folder(std::string_view folder) const {
    const std::string prefix = folder_prefix(folder);
    FolderListing listing;
    const auto lock = lock_unless_constant();
    auto entry = entries_.lower_bound(prefix);
    while (entry != entries_.end() && entry->first.starts_with(prefix)) {
      const std::size_t slash = entry->first.find('/', prefix.size());
      if (slash == std::string::npos) {
        listing.keys.push_back(entry->first.substr(prefix.size()));
        ++entry;
      } else {
        listing.folders.push_back(entry->first.substr(prefix.size(), slash - prefix.size()));
        entry = entries_.lower_bound(entry->first.substr(0, slash) + static_cast<char>('/' + 1));
      }
    }
    return listing;
  }

  // Refuses commits until `unseal`. Meanwhile the entries may be read without a lock.
  const Map& seal() {
    const LeafLock lock(this);
    sealed_ = true;
    return entries_;
  }

  void unseal() {
    const LeafLock lock(this);
    sealed_ = constant_;
  }

  // Ends the table's use: no version is current any more, and what can be freed is.
  void retire() {
    Map old;
    if (!constant_) {
      const LeafLock lock(this);
      sealed_ = true;
      old.swap(entries_);
    }
    for (const auto& entry : constant_ ? entries_ : old) entry.second->superseded = true;
  }

 private:
  std::optional<LeafLock> lock_unless_constant() const {
    if (constant_) return std::nullopt;
    return std::optional<LeafLock>(std::in_place, this);
  }

  Map entries_;
  bool constant_;
  bool sealed_;
};

}  // namespace blazarr
