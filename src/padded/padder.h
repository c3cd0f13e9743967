// Fills the part of a field's buffer that an item's values leave empty.
#pragma once

#include "base/inline_vector.h"
#include "blazarr/padded.h"

namespace blazarr {

class Padder {
 public:
  // Throws `ArgumentError` if `pad` does not suit the field's type.
  Padder(const Structure& field, const Pad& pad);

  // `data` has the field's shape, in C order, and values in its first corner of shape `loaded`.
  // If there are no values to continue from, all modes but the constant give zeros.
  void apply(std::byte* data, const Shape& loaded) const;

  // The element that fills all the padding, if the pad is a constant.
  std::optional<ByteSpan> constant() const {
    return mode_ == Pad::Mode::kConstant ? std::optional<ByteSpan>(element_) : std::nullopt;
  }

 private:
  // Extends `data` from `loaded` rows, at least two, to `length` rows of `row_size` bytes.
  using Extrapolate = void (*)(const DataType& dtype, std::byte* data, std::int64_t row_size,
                               std::int64_t loaded, std::int64_t length);

  static Extrapolate extrapolation_for(const DataType& dtype);
  void pad_from(std::size_t axis, std::byte* data, const Shape& loaded) const;

  Structure field_;
  Dims strides_;
  Pad::Mode mode_;
  std::vector<std::byte> element_;
  Extrapolate extrapolate_ = nullptr;
};

}  // namespace blazarr
