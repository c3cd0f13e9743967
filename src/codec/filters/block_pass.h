// Arithmetic on elements of any type, without a loop for each pair of types.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "kernel/convert.h"

namespace blazarr {

// Converts elements to a working type a block at a time, lets the caller change the block, and
// converts it to the final type.
class BlockPass {
 public:
  BlockPass(const DataType& from, const DataType& working, const DataType& to)
      : BlockPass(from, working, working, to) {}

  // This form is for a change that turns `working` elements into `changed` ones of the same size.
  BlockPass(const DataType& from, const DataType& working, const DataType& changed,
            const DataType& to)
      : load_(from, working), store_(changed, to), from_size_(from.size()), to_size_(to.size()) {}

  // `T` has the size and layout of the working type.
  template <class T, class Change>
  void run(ByteSpan from, std::byte* to, Change change) const {
    std::array<T, kConversionBlock> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (!from.empty()) {
      const std::span<T> block(buffer.data(), std::min(buffer.size(), from.size() / from_size_));
      load_.apply(from.first(block.size() * from_size_), std::as_writable_bytes(block).data());
      change(block);
      store_.apply(std::as_bytes(block), to);
      from = from.subspan(block.size() * from_size_);
      to += block.size() * to_size_;
    }
  }

 private:
  Conversion load_;
  Conversion store_;
  std::size_t from_size_;
  std::size_t to_size_;
};

}  // namespace blazarr
