#include "kernel/copy_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace blazarr {
namespace {

TEST(CopyPastCache, CopiesAnySizeToAnyAddressAndNothingElse) {
  std::vector<std::byte> source(300);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(i % 251 + 1);
  for (std::ptrdiff_t offset = 0; offset < 64; ++offset) {
    for (std::size_t size = 0; size < 200; ++size) {
      const ByteSpan from = ByteSpan(source).subspan(size % 7, size);
      std::vector<std::byte> copied(300);
      std::vector<std::byte> expected = copied;
      copy_past_cache(from, copied.data() + offset);
      std::ranges::copy(from, expected.begin() + offset);
      ASSERT_EQ(copied, expected) << size << " bytes at " << offset;
    }
  }
}

}  // namespace
}  // namespace blazarr
