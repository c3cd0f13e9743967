// Reads and writes a block: the box of an array that a task holds in memory, in C order.
#pragma once

#include "engine/write/commit.h"
#include "plan/box.h"

namespace blazarr {

// Writes a whole chunk or shard, and fetches nothing old.
class WholeObjectEdit : public ObjectEdit {
 public:
  std::vector<Target> targets() const final {
    std::vector<Target> all(object_.piece_count());
    for (std::int64_t piece = 0; piece < std::ssize(all); ++piece) {
      all[piece] = {.slot = object_.slot(piece), .number = piece};
    }
    return all;
  }

  Coverage coverage() const final { return Coverage::kWhole; }

 protected:
  explicit WholeObjectEdit(const Plan::Object& object) : object_(object) {}
  ~WholeObjectEdit() = default;

  const Plan::Object& object() const { return object_; }

 private:
  Plan::Object object_;
};

// The memory that one element takes. For a string, this is a guess.
std::uint64_t element_bytes(const StoredArray& array);
// The memory that a thread needs to read a chunk.
std::uint64_t reading_bytes(const StoredArray& array);
// The smallest box that is worth fetching: a chunk, or a part of an uncompressed local chunk.
Shape read_unit_of(const StoredArray& array);
// What every element of an absent chunk reads as, if they all read the same.
std::optional<std::string> fill_of(const StoredArray& array);

// The numbers of the blocks that have data, in a grid of `counts`. It bisects the grid, so that the
// time depends on the amount of data and not on the grid's size.
std::vector<std::int64_t> find_blocks(const Dims& counts,
                                      FunctionRef<bool(const Box& blocks)> has_data);

// `dtype` is the array's, in any byte order. Elements of variable size need `strings`.
void read_block(const StoredArray& array, const Box& elements, const DataType& dtype,
                MutableByteSpan values, StringPool* strings = nullptr);

// `elements` are whole objects. One is left out unless `has_data` of its elements. If `checked`, it
// throws `UnsupportedError` for a chunk that would decode to other values.
void write_block(const StoredArray& array, const Box& elements, const std::byte* values,
                 FunctionRef<bool(const Box& elements)> has_data, bool checked = false);

}  // namespace blazarr
