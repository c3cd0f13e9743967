// Lists a folder of a store whose keys are in a sorted array.
#pragma once

#include <algorithm>
#include <iterator>

#include "blazarr/store.h"
#include "store/key.h"

namespace blazarr {

template <class Entries, class KeyOf>
auto first_from(const Entries& entries, std::string_view key, const KeyOf& key_of) {
  return std::ranges::lower_bound(
      entries, key, {}, [&](const auto& entry) { return std::string_view(key_of(entry)); });
}

template <class Entries, class KeyOf>
FolderListing list_sorted(const Entries& entries, std::string_view folder, const KeyOf& key_of) {
  const std::string prefix = folder_prefix(folder);
  FolderListing listing;
  for (auto entry = first_from(entries, prefix, key_of); entry != entries.end();) {
    const std::string_view key = key_of(*entry);
    if (!key.starts_with(prefix)) break;
    const std::size_t slash = key.find('/', prefix.size());
    const std::string_view name = key.substr(0, slash).substr(prefix.size());
    if (slash == std::string_view::npos) {
      listing.keys.emplace_back(name);
      ++entry;
    } else {
      listing.folders.emplace_back(name);
      entry = first_from(entries, std::string(key.substr(0, slash)) + static_cast<char>('/' + 1),
                         key_of);
    }
  }
  return listing;
}

// Chunks' keys come in long sorted runs, on which `std::sort` is at its slowest. This merges them.
template <class Entries, class Less>
void merge_runs(Entries& entries, const Less& less) {
  Entries merged;
  while (!std::ranges::is_sorted(entries, less)) {
    merged.clear();
    merged.reserve(entries.size());
    for (auto first = entries.begin(); first != entries.end();) {
      const auto second = std::is_sorted_until(first, entries.end(), less);
      const auto end = std::is_sorted_until(second, entries.end(), less);
      std::merge(std::move_iterator(first), std::move_iterator(second), std::move_iterator(second),
                 std::move_iterator(end), std::back_inserter(merged), less);
      first = end;
    }
    entries.swap(merged);
  }
}

// Sorts by key. Of entries that share one, that with the greatest `position` stays.
template <class Entries, class KeyOf, class Position>
void sort_by_key(Entries& entries, const KeyOf& key_of, Position position) {
  const auto key = [&](const auto& entry) { return std::string_view(key_of(entry)); };
  merge_runs(entries, [&](const auto& a, const auto& b) {
    const int order = key(a).compare(key(b));
    return order != 0 ? order < 0 : a.*position < b.*position;
  });
  const auto same = [&](const auto& a, const auto& b) { return key(a) == key(b); };
  entries.erase(entries.begin(), std::unique(entries.rbegin(), entries.rend(), same).base());
}

}  // namespace blazarr
