#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "blazarr/blazarr.h"

namespace blazarr {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

// 1, 2, 3 and so on.
Array ramp(const Location& location, std::int64_t length) {
  Array array =
      create_array(location, {.shape = {length}, .dtype = DataType::of<int>(), .chunks = {{4}}});
  std::vector<int> values(length);
  std::iota(values.begin(), values.end(), 1);
  array.write(values);
  return array;
}

std::vector<int> values_of(const PaddedField& field) {
  const std::span values = field.values<int>();
  return {values.begin(), values.end()};
}

TEST(ReadBatch, DecodesASharedChunkOnce) {
  const std::shared_ptr store = memory_store();
  const Array array = ramp({store, "a"}, 12);
  std::vector<int> out(9);
  const auto row = [&](int i) {
    return View{.data = &out[3 * i], .dtype = DataType::of<int>(), .shape = {3}};
  };
  const std::vector<BatchRead> reads = {{array, {Slice{2, 5}}, row(0)},
                                        {open_array({store, "a"}), {Slice{5, 2, -1}}, row(1)},
                                        {ramp({store, "b"}, 3), {}, row(2)}};
  const Profile profile;
  read_batch(reads);
  EXPECT_THAT(out, ElementsAre(3, 4, 5, 6, 5, 4, 1, 2, 3));
  EXPECT_EQ(profile.stats().at("chunks_decoded"), 3);
}

TEST(PaddedReader, PadsEachFieldItsOwnWay) {
  std::vector<PaddedInput> items;
  for (const std::int64_t length : {2, 4}) {
    const std::shared_ptr store = memory_store();
    for (const char* name : {"a", "b", "c"}) ramp({store, name}, length);
    items.emplace_back(Location(store));
  }
  const PaddedReader reader(items, {.pad = {.value = -1},
                                    .field_pads = {{"b", {.mode = Pad::Mode::kEdge}},
                                                   {"c", {.mode = Pad::Mode::kLinear}}}});
  const PaddedItem item = reader.read(0);
  EXPECT_THAT(values_of(item.fields[0]), ElementsAre(1, 2, -1, -1));
  EXPECT_THAT(values_of(item.fields[1]), ElementsAre(1, 2, 2, 2));
  EXPECT_THAT(values_of(item.fields[2]), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(item.fields[0].padding, ElementsAre(2));
  EXPECT_EQ(reader.total_nbytes(), sizeof(int) * 3 * 6);
  EXPECT_THROW(item.fields[0].values<float>(), ArgumentError);
  EXPECT_THROW(reader.read(2), IndexError);
}

TEST(PaddedReader, ThrowsIfNoPathCanBeProbed) {
  EXPECT_THROW(PaddedReader({"absent0.zarr", "absent1.zarr"}, {.fields = {"signal"}}),
               ArgumentError);
}

TEST(PaddedReader, RecordsFailuresUnderThreads) {
  const std::shared_ptr store = memory_store();
  const PaddedReader reader(
      {ramp({store, "a"}, 2), ramp({store, "b"}, 3), Location(store, "absent")});
  store->put("b/c/0", "not zstd");
  const auto read_all = [&] {
    for (int i = 0; i < 60; ++i) EXPECT_EQ(reader.read(i % 3).outcome.valid(), i % 3 == 0);
    const PaddedBatch batch = reader.read_batch(std::vector<std::int64_t>{1, 0});
    EXPECT_THAT(values_of(batch.fields[0]), ElementsAre(0, 0, 0, 1, 2, 0));
  };
  {
    const std::jthread other(read_all);
    read_all();
  }
  EXPECT_THAT(reader.failures(), ElementsAre(Key(1), Key(2)));
  EXPECT_THROW(std::rethrow_exception(reader.failures().at(1)), CorruptChunkError);
  reader.reset_failures();
  EXPECT_THAT(reader.failures(), ElementsAre(Key(2)));
}

}  // namespace
}  // namespace blazarr
