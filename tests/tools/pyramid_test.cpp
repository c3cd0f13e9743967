#include <gtest/gtest.h>

#include <algorithm>

#include "blazarr/blazarr.h"

namespace blazarr {
namespace {

// The values rise along each axis, so a box's largest is its last.
TEST(Pyramid, LevelsMadeOnManyThreadsHoldEachBoxsLargest) {
  const Shape shape = {9, 37, 50};
  std::vector<std::uint16_t> values(shape[0] * shape[1] * shape[2]);
  std::ranges::generate(values, [next = std::uint16_t{0}]() mutable { return next++; });
  const DataType dtype = DataType::of<std::uint16_t>();
  const Array source =
      create_array(memory_store(), {.shape = shape, .dtype = dtype, .chunks = Shape{2, 8, 8}});
  source.write(values);

  for (const std::uint64_t memory : {2000, 1 << 20}) {
    const std::shared_ptr<Store> target = memory_store();
    pyramid(source, target,
            {.scale = {{0.5}},
             .levels = 3,
             .method = Downsampling::kMax,
             .chunks = Edges{{3, 4, 5}},
             .memory = memory});
    const Image image = image_in(open_group(target).attributes()).value_or(Image());
    ASSERT_EQ(image.levels.size(), 3U);
    EXPECT_EQ(image.levels[2].scale, std::vector<double>(3, 2));

    const Shape coarse = {3, 10, 13};
    const auto made = open_array({target, "2"}).read<std::uint16_t>();
    ASSERT_EQ(made.size(), 390U);
    for (std::int64_t i = 0; i < std::ssize(made); ++i) {
      const auto last = [&](std::int64_t index, int axis) {
        return std::min(index % coarse[axis] * 4 + 3, shape[axis] - 1);
      };
      EXPECT_EQ(made[i], (last(i / 130, 0) * shape[1] + last(i / 13, 1)) * shape[2] + last(i, 2));
    }
  }
}

}  // namespace
}  // namespace blazarr
