#include "tools/scan/stored_chunks.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "node/metadata_io.h"
#include "runtime/parallel.h"
#include "store/local/local_store.h"
#include "tools/scan/hierarchy.h"

namespace blazarr {

void walk_folder(Store& store, std::string_view folder,
                 FunctionRef<void(std::string_view, bool)> visit) {
  if (!local_context(store)) {
    return store.list(folder, [&](std::string_view key) { visit(key, false); });
  }
  for (std::vector<std::string> pending = {""}; !pending.empty(); checkpoint()) {
    const std::string inner = std::move(pending.back());
    pending.pop_back();
    const FolderListing listing = list_with_work_files(store, join_path(folder, inner));
    for (const std::string& name : listing.keys) visit(join_path(inner, name), false);
    for (const std::string& name : listing.folders) {
      visit(pending.emplace_back(join_path(inner, name)), true);
    }
  }
}

std::optional<Dims> parse_any_key(std::string_view key, std::size_t rank) {
  for (const KeyEncoding encoding :
       {KeyEncoding{true, '/'}, {true, '.'}, {false, '/'}, {false, '.'}}) {
    if (std::optional<Dims> position = encoding.parse(key, rank)) return position;
  }
  return {};
}

StoredChunks::StoredChunks(const StoredArray& array)
    : counts_(cell_counts(array.layout().objects, array.layout().shape)) {
  listed_ = !try_listing([&] {
    walk_folder(array.store(), array.path(), [&](std::string_view key, bool is_folder) {
      const std::optional<Dims> position = position_of(array, key);
      if (position && is_folder) {
        probe(array, *position);
      } else if (position) {
        numbers_.push_back(cell_number(*position, counts_));
      } else if (!is_folder) {
        add_other_key(array, std::string(key));
      }
    });
  });
  std::ranges::sort(numbers_);
}

std::int64_t StoredChunks::stored_count() const {
  return listed_ ? std::ssize(numbers_) : product(counts_);
}

bool StoredChunks::is_dense() const { return stored_count() == product(counts_); }

bool StoredChunks::has_any(const Box& objects) const {
  return is_dense() || any_within(numbers_, counts_, objects);
}

std::optional<std::string> StoredChunks::find_misnamed() const {
  for (const std::string& key : other_keys_) {
    const std::optional<Dims> position = parse_any_key(key, counts_.size());
    if (position && std::ranges::equal(*position, counts_, std::less()) &&
        !has_any(box_at(*position))) {
      return key;
    }
  }
  return {};
}

std::optional<Dims> StoredChunks::position_of(const StoredArray& array,
                                              std::string_view key) const {
  std::optional<Dims> position = array.metadata().keys.parse(key, counts_.size());
  if (position && !std::ranges::equal(*position, counts_, std::less())) position.reset();
  return position;
}

void StoredChunks::probe(const StoredArray& array, DimsView position) {
  try {
    array.store().open(array.key(position));
  } catch (const StoreError&) {
    faults_.push_back(std::current_exception());
  }
}

// The key may be a file where a folder of chunks should be, so the first chunk below it is probed.
void StoredChunks::add_other_key(const StoredArray& array, std::string key) {
  other_keys_.push_back(key);
  for (std::size_t depth = 0; depth < counts_.size(); ++depth) {
    if (const auto position = position_of(array, key += "/0")) return probe(array, *position);
  }
}

}  // namespace blazarr
