// Codecs whose stored type cannot hold every value. The chain has them check what they encode.
#pragma once

#include "base/function_ref.h"
#include "blazarr/common.h"

namespace blazarr {

// Whether the element at this byte offset is padding: a fill value that was never written, and is
// there because chunks are stored whole. It may be lost, or no chunk could be written in parts.
using IsPadding = FunctionRef<bool(std::size_t offset)>;

class NarrowingCodec {
 public:
  // False if, with these settings, every value fits.
  virtual bool can_lose_values() const = 0;

  // Throws `ArgumentError` for an element of `decoded` whose value is lost in `encoded`.
  virtual void check_encoded(ByteSpan decoded, ByteSpan encoded, IsPadding is_padding) const = 0;

 protected:
  ~NarrowingCodec() = default;
};

}  // namespace blazarr
