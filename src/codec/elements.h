// Helpers for elements in memory, where an element of variable size is a view of its characters.
#pragma once

#include <algorithm>
#include <string>

#include "blazarr/view.h"
#include "kernel/piece.h"

namespace blazarr {

// The fill value as an element in memory.
class FillElement {
 public:
  // `value` is one element, or the characters of a variable-size one.
  FillElement(const DataType& dtype, std::string value);
  FillElement(const FillElement&) = delete;
  FillElement& operator=(const FillElement&) = delete;

  ByteSpan element() const;
  // Whether all `elements` equal the fill value bit for bit. There must be at least one.
  bool fills(ByteSpan elements) const;

 private:
  bool variable_size_;
  std::string value_;
  std::string_view view_;
};

// Returns a copy of `text` that lasts as long as `pool`.
inline std::string_view keep_string(std::string_view text, StringPool& pool) {
  char* const copy = pool.allocate(text.size());
  return {copy, std::ranges::copy(text, copy).out};
}

// Copies the strings on a piece's user side into `pool`, and points their views at the copies.
void keep_strings(const Piece& piece, std::byte* user, StringPool& pool);

}  // namespace blazarr
