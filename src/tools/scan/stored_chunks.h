// Lists the objects, which are chunks or shards, that an array has stored. Time and memory depend
// on their number, and not on the size of the grid.
#pragma once

#include "engine/stored_array.h"
#include "plan/box.h"

namespace blazarr {

// Calls `visit(key, is_folder)` on all that is below `folder`, lock files included. Only a local
// store has folders that can be in a key's way, so only there are folders visited.
void walk_folder(Store& store, std::string_view folder,
                 FunctionRef<void(std::string_view, bool)> visit);

// The position of the chunk that `key` names in any of Zarr's encodings, the array's own included.
std::optional<Dims> parse_any_key(std::string_view key, std::size_t rank);

class StoredChunks {
 public:
  explicit StoredChunks(const StoredArray& array);

  // False if the store cannot list. Every object then counts as stored.
  bool listed() const { return listed_; }
  // The number of objects along each axis of the grid.
  const Dims& counts() const { return counts_; }

  std::int64_t stored_count() const;
  // The number in the grid of the `i`th stored object. They are in C order.
  std::int64_t stored(std::int64_t i) const { return listed_ ? numbers_[i] : i; }
  Dims position(std::int64_t i) const { return cell_position(stored(i), counts_); }
  // Whether every object is stored.
  bool is_dense() const;
  // Whether any of a box of objects is stored.
  bool has_any(const Box& objects) const;

  // The keys in the array's folder that are not its objects, relative to that folder.
  const std::vector<std::string>& other_keys() const { return other_keys_; }
  // The errors of objects that are neither listed nor simply absent: a folder is where the object
  // should be, or a file or a dangling link is where its folder should be.
  const std::vector<std::exception_ptr>& faults() const { return faults_; }
  // Looks among `other_keys` for the key of an absent object in another key encoding.
  std::optional<std::string> find_misnamed() const;

 private:
  std::optional<Dims> position_of(const StoredArray& array, std::string_view key) const;
  void probe(const StoredArray& array, DimsView position);
  void add_other_key(const StoredArray& array, std::string key);

  Dims counts_;
  bool listed_ = true;
  std::vector<std::int64_t> numbers_;
  std::vector<std::string> other_keys_;
  std::vector<std::exception_ptr> faults_;
};

}  // namespace blazarr
