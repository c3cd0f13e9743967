#pragma once

#include "base/inline_vector.h"
#include "blazarr/padded.h"

namespace blazarr {

// Fills what an item leaves of one field's buffer.
class Padder {
 public:
  // Throws `ArgumentError` if `pad` does not suit the field's type.
  Padder(const Structure& field, const Pad& pad);

  // `data` has the field's shape, in C order, and values in its first corner of shape `loaded`.
  // If that is empty, there is nothing to go on from, and all modes but the constant give zeros.
  void apply(std::byte* data, const Shape& loaded) const;

  // The one element that all padding is, if there is one.
  std::optional<ByteSpan> constant() const {
    return mode_ == Pad::Mode::kConstant ? std::optional<ByteSpan>(element_) : std::nullopt;
  }

 private:
  // Has `loaded` rows of `row_size` bytes, at least two, and makes the rest up to `length`.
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
