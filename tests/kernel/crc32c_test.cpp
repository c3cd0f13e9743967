#include "kernel/crc32c.h"

#include <gtest/gtest.h>

#include "base/bytes.h"
#include "support/sample_bytes.h"

namespace blazarr {
namespace {

TEST(Crc32c, GivesTheStandardCheckValue) {
  EXPECT_EQ(crc32c(bytes_of("123456789")), 0xE3069283);
  EXPECT_EQ(crc32c({}), 0);
}

TEST(Crc32c, BothImplementationsFollowTheDefinitionAtEveryLength) {
  const std::string data = random_bytes(26'000);
  const ByteSpan unaligned = bytes_of(data).subspan(3);
  std::uint32_t state = UINT32_MAX;
  for (std::size_t size = 0; size < unaligned.size(); ++size) {
    ASSERT_EQ(crc32c(unaligned.first(size)), ~state) << size;
    if (size < 2000 || size % 101 == 0) {
      ASSERT_EQ(portable_crc32c(unaligned.first(size)), ~state) << size;
    }
    state ^= std::to_integer<std::uint32_t>(unaligned[size]);
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1) * 0x82F63B78);
  }
}

}  // namespace
}  // namespace blazarr
