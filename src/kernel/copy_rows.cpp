#include "kernel/copy_rows.h"

#include <cstring>

namespace blazarr {

void copy_rows(const Rows& given) {
  const Rows rows = given;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    std::memcpy(rows.to + i * rows.to_stride, rows.from + i * rows.from_stride, rows.size);
  }
}

}  // namespace blazarr
