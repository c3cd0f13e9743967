#include "kernel/shuffle.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "base/bytes.h"
#include "support/sample_bytes.h"

namespace blazarr {
namespace {

// Runs `write` on unaligned memory, and checks that it stays inside.
template <class Write>
std::string written_by(std::size_t size, Write write) {
  const std::string guard(67, '#');
  std::string memory = guard + std::string(size, '\0') + guard;
  write(reinterpret_cast<std::byte*>(&memory[guard.size()]));
  EXPECT_TRUE(memory.starts_with(guard) && memory.ends_with(guard));
  return memory.substr(guard.size(), size);
}

void check_both_ways(std::size_t width, std::size_t count) {
  SCOPED_TRACE(testing::Message() << count << " elements of " << width);
  const std::string elements = random_bytes(width * count);
  std::string planes(elements.size(), '\0');
  for (std::size_t i = 0; i < elements.size(); ++i) {
    planes[i % width * count + i / width] = elements[i];
  }
  EXPECT_EQ(planes, written_by(planes.size(), [&](std::byte* to) {
              shuffle(bytes_of(elements).data(), width, count, to);
            }));
  for (const std::size_t first : {std::size_t{0}, count / 3}) {
    const std::string expected = elements.substr(first * width);
    EXPECT_EQ(expected, written_by(expected.size(), [&](std::byte* to) {
                unshuffle(bytes_of(planes).data() + first, count, width, count - first, to);
              }));
  }
}

void check_bits(std::size_t width, std::size_t count) {
  SCOPED_TRACE(testing::Message() << "the bits of " << count << " elements of " << width);
  const std::string elements = random_bytes(width * count);
  std::string planes(elements.size(), '\0');
  for (std::size_t bit = 0; bit < 8 * elements.size(); ++bit) {
    const std::size_t to = bit % (8 * width) * count + bit / (8 * width);
    planes[to / 8] =
        static_cast<char>(planes[to / 8] | (elements[bit / 8] >> bit % 8 & 1) << to % 8);
  }
  EXPECT_TRUE(planes == written_by(planes.size(), [&](std::byte* to) {
                bitshuffle(bytes_of(elements).data(), width, count, to);
              }));
  EXPECT_TRUE(elements == written_by(planes.size(), [&](std::byte* to) {
                bitunshuffle(bytes_of(planes).data(), width, count, to);
              }));
}

TEST(Shuffle, TransposesOnEveryInstructionSet) {
  // The last target is the portable one, which is always built.
  const std::int64_t supported = hwy::SupportedTargets();
  for (std::int64_t targets = supported; targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    for (const std::size_t width : {1, 2, 3, 4, 8, 12, 16, 17, 40}) {
      for (const std::size_t count : {0, 1, 15, 16, 31, 32, 33, 64, 777}) {
        check_both_ways(width, count);
      }
      for (const std::size_t count : {0, 8, 264, 1000}) check_bits(width, count);
    }
    check_bits(4, 10'008);
    check_bits(255, 136);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace blazarr
