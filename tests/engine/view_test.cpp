// The Python tests hold views to NumPy and xarray. These take them through the sanitizers.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "blazarr/blazarr.h"

namespace blazarr {
namespace {

Array numbered_image(const Json& attributes = Json::object()) {
  Array array = create_array(Location(memory_store()), {.shape = {40, 70, 3},
                                                        .dtype = DataType::of<std::int16_t>(),
                                                        .chunks = Shape{16, 300, 3},
                                                        .attributes = attributes});
  std::vector<std::int16_t> values(std::size_t{32} * 70 * 3);
  std::iota(values.begin(), values.end(), 0);
  array.write(values, {Slice{0, 32}});
  return array;
}

TEST(Views, ScaleEachChannelAlsoWhereChunksAreAbsent) {
  const Array array = numbered_image();
  const Array view = array.astype(
      DataType::of<float>(), {.scale = Coefficient({1, 2, 3}, {3}), .offset = 0.5, .mask = {7}});
  for (const Selection& selection : {Selection{}, Selection{Slice{.step = -3}, Slice{5, 60, 7}}}) {
    const std::vector stored = array.read<std::int16_t>(selection);
    const std::vector seen = view.read<float>(selection);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      const float expected = static_cast<float>(stored[i] * (i % 3 + 1)) + 0.5F;
      ASSERT_TRUE(stored[i] == 7 ? std::isnan(seen[i]) : seen[i] == expected) << i;
    }
  }
  EXPECT_FALSE(view.fill_value());
  EXPECT_THROW(view.write(std::vector<float>{1}), ReadOnlyError);
}

TEST(Views, DecodeCachedPointsAndCopies) {
  const Array view = numbered_image(Json::object({{"scale_factor", 0.5}, {"_FillValue", 3}}))
                         .with_cache(Cache(1 << 20))
                         .decoded({.masked = -1});
  const std::vector<std::int64_t> columns = {2, 1, 0};
  const std::vector<double> expected = {3, -1, 0};
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(view.read<double>({0, Indices::of(columns), 0}), expected);
  }
  const Location target(memory_store());
  copy(view, target);
  EXPECT_EQ(open_array(target).read<double>(), view.read<double>());
}

}  // namespace
}  // namespace blazarr
