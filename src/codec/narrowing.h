// Codecs whose stored type cannot hold every value. The chain has them check what they encode.
#pragma once

#include "base/function_ref.h"
#include "blazarr/common.h"

namespace blazarr {

// Whether the element at this byte offset was never written, and holds the fill value only because
// a chunk is stored whole. It may be lost: otherwise a chunk could not be written in parts.
using IsPadding = FunctionRef<bool(std::size_t offset)>;

class NarrowingCodec {
 public:
  // False if the settings leave room for every value.
  virtual bool can_lose_values() const = 0;

  // Throws `ArgumentError` for an element of `decoded` that `encoded` does not stand for.
  virtual void check_encoded(ByteSpan decoded, ByteSpan encoded, IsPadding is_padding) const = 0;

 protected:
  ~NarrowingCodec() = default;
};

}  // namespace blazarr
