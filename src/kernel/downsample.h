// Shrinks a block of an image by two along some of its last three axes.
#pragma once

#include "base/inline_vector.h"
#include "blazarr/image.h"

namespace blazarr {

class Downsampler {
 public:
  // `dtype` is in native byte order. Throws `ArgumentError` if `method` has no meaning for it.
  Downsampler(const DataType& dtype, Downsampling method);

  // `from` has `shape`, in C order. Each of `factors` is 1 or 2. `to` is a place in a block that
  // has `to_shape`, in C order.
  void apply(const std::byte* from, DimsView shape, DimsView factors, std::byte* to,
             DimsView to_shape) const;

  // Makes each of `count` elements from a pair of neighbours in each of four rows.
  using Rows = std::array<const std::byte*, 4>;
  using Kernel = void (*)(const Rows& rows, std::size_t count, std::byte* to,
                          const DataType& dtype);

 private:
  void shrink_row(const Rows& rows, std::size_t length, bool halves, std::byte* to) const;

  DataType dtype_;
  Kernel kernel_;
};

std::string_view name_of(Downsampling method);

}  // namespace blazarr
