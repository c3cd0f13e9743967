// What is in an array's folder. Time and memory follow that, and not the size of the grid.
#pragma once

#include "engine/stored_array.h"
#include "plan/box.h"

namespace blazarr {

// Calls `visit(key, is_folder)` on all that is below `folder`, lock files included. Only a local
// store has folders that can be in a key's way, so no other names any.
void walk_folder(Store& store, std::string_view folder,
                 FunctionRef<void(std::string_view, bool)> visit);

// The position of the chunk that `key` names in any of Zarr's encodings, the array's own included.
std::optional<Dims> parse_any_key(std::string_view key, std::size_t rank);

class StoredChunks {
 public:
  explicit StoredChunks(const StoredArray& array);

  // False if the store cannot list. Every object then counts as stored.
  bool listed() const { return listed_; }
  // Along each axis, in the grid of objects.
  const Dims& counts() const { return counts_; }

  std::int64_t stored_count() const;
  // The number in the grid of the `i`th stored object. They are in C order.
  std::int64_t stored(std::int64_t i) const { return listed_ ? numbers_[i] : i; }
  bool is_dense() const;
  // Whether any of a box of objects is stored.
  bool has_any(const Box& objects) const;

  // The keys that are none of the array's objects, from its folder.
  const std::vector<std::string>& others() const { return others_; }
  // The errors of objects that are not listed and yet are not absent: a folder is in the place of
  // one, or a file or a link to nothing is in the place of their folder.
  const std::vector<std::exception_ptr>& faults() const { return faults_; }
  // One of `others` that is an absent object's key in another encoding, if there is any.
  std::optional<std::string> find_misnamed() const;

 private:
  std::optional<Dims> position_of(const StoredArray& array, std::string_view key) const;
  void probe(const StoredArray& array, DimsView position);
  void add_other(const StoredArray& array, std::string key);

  Dims counts_;
  bool listed_ = true;
  std::vector<std::int64_t> numbers_;
  std::vector<std::string> others_;
  std::vector<std::exception_ptr> faults_;
};

}  // namespace blazarr
