#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "blazarr/blazarr.h"
#include "support/hooked_store.h"

namespace blazarr {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

std::vector<std::string> names_of(const std::vector<Member>& members) {
  std::vector<std::string> names(members.size());
  std::ranges::transform(members, names.begin(), &Member::name);
  return names;
}

class Hierarchy : public ::testing::TestWithParam<int> {
 protected:
  static ArrayOptions ints(std::int64_t length = 4) {
    return {.shape = {length}, .dtype = DataType::of<int>(), .chunks = Shape{2}};
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> found;
    store->list("", [&](std::string_view key) { found.emplace_back(key); });
    return found;
  }

  std::shared_ptr<Store> store = memory_store();
  Group root = create_group(store, {.zarr_format = GetParam()});
};

TEST_P(Hierarchy, CreatesParentsInItsFormat) {
  EXPECT_EQ(create_array({store, "/a//b/c/"}, ints()).zarr_format(), GetParam());
  EXPECT_EQ(open_group({store, "a/b"}).zarr_format(), GetParam());
  EXPECT_THAT(names_of(root.members()), ElementsAre("a"));
  EXPECT_THAT(names_of(root.members(1)), ElementsAre("a", "a/b"));
  EXPECT_THAT(names_of(root.members(std::nullopt)), ElementsAre("a", "a/b", "a/b/c"));
}

TEST_P(Hierarchy, RefusesWhatIsInTheWay) {
  root.create_array("a", ints());
  EXPECT_THROW(root.create_array("a", ints()), NodeExistsError);
  EXPECT_THROW(root.create_group("a"), NodeExistsError);
  EXPECT_THROW(root.create_group("a/b", {.overwrite = true}), NodeExistsError);
  EXPECT_THROW(root.open_group("a"), NodeExistsError);
  EXPECT_THROW(root.open("b"), NodeNotFoundError);
  EXPECT_THROW(root.erase("b"), NodeNotFoundError);
  for (const char* name : {"", "..", "b/../c", "zarr.json", "b/.zattrs"}) {
    EXPECT_THROW(root.create_group(name), ArgumentError) << name;
  }
  EXPECT_THROW(open_group(store).create_group("b"), ReadOnlyError);
  EXPECT_THROW(open_array({store, "a"}).resize({1}), ReadOnlyError);
}

TEST_P(Hierarchy, ChecksANewArrayBeforeErasingTheOld) {
  root.create_array("a", ints()).write(std::vector{7});
  ArrayOptions wrong = ints();
  wrong.overwrite = true;
  wrong.compressors = std::vector<Json>{"no-such-codec"};
  EXPECT_THROW(root.create_array("a", wrong), UnsupportedError);
  EXPECT_THAT(root.open_array("a").read<int>(), Each(7));
}

TEST_P(Hierarchy, NeverLetsTwoCreatorsWin) {
  for (int round = 0; round < 50; ++round) {
    std::atomic<int> winners = 0;
    on_threads(4, [&](int thread) {
      const std::string name = "n" + std::to_string(round);
      try {
        if (thread < 2) {
          root.create_array(name, ints());
        } else {
          root.create_group(name, {.zarr_format = thread});
        }
        ++winners;
      } catch (const NodeExistsError& error) {
        EXPECT_EQ(error.key(), name);
      }
    });
    EXPECT_EQ(winners, 1);
  }
}

TEST_P(Hierarchy, AnOverwriteThatIsKilledLeavesOldOrNewAndCanBeRepeated) {
  ArrayOptions replacement = ints(8);
  replacement.overwrite = true;
  replacement.fill_value = 1;
  for (int changes = 0;; ++changes) {
    root.create_group("g", {.overwrite = true}).create_array("a", ints(8)).write(std::vector{7});
    try {
      create_array({dying_store(store, changes), "g/a"}, replacement);
      break;
    } catch (const StoreError&) {
      if (root.kind_of("g/a")) {
        const Array left = root.open_array("g/a");
        EXPECT_THAT(left.read<int>(), Each(*left.metadata().find("fill_value") == Json(1) ? 1 : 7));
      }
      EXPECT_THAT(root.create_array("g/a", replacement).read<int>(), Each(1));
    }
  }
}

TEST_P(Hierarchy, ANewArrayNeverAdoptsOldChunks) {
  root.create_array("a", ints()).write(std::vector{7});
  store->erase(GetParam() == 2 ? "a/.zarray" : "a/zarr.json");
  EXPECT_THROW(root.create_array("a", ints()), StoreError);
}

TEST_P(Hierarchy, ErasingLeavesOtherFiles) {
  std::vector<std::string> expected = keys();
  root.create_array("g/h/a", ints()).write(std::vector{7});
  for (const char* key : {"g/notes.txt", "g/2024/plot.png", "g/h/a/README"}) {
    store->put(key, "mine");
    expected.emplace_back(key);
  }
  root.erase("g");
  EXPECT_THAT(keys(), ::testing::UnorderedElementsAreArray(expected));
}

TEST_P(Hierarchy, ListsWhatItCannotOpen) {
  store->put(GetParam() == 2 ? "bad/.zarray" : "bad/zarr.json", "{");
  store->put("stray/file", "");
  const std::vector<Member> members = root.members();
  ASSERT_THAT(names_of(members), ElementsAre("bad"));
  EXPECT_FALSE(members[0].node);
  EXPECT_THROW(std::rethrow_exception(members[0].error), MetadataError);
}

TEST_P(Hierarchy, ConcurrentChangesAreAllKept) {
  root.create_array("a", ints(0));
  consolidate_metadata(store);
  on_threads(4, [&](int thread) {
    const Array array = root.open_array("a");
    for (int i = 0; i < 5; ++i) {
      const int value = 1 + thread * 5 + i;
      array.update_attributes([&](Json& all) { all.set(std::to_string(value), value); });
      array.append({.data = &value, .dtype = DataType::of<int>(), .shape = {1}});
    }
  });
  const Array array = open_group(store, {.use_consolidated = true}).open_array("a");
  EXPECT_EQ(array.attributes().if_object()->size(), 20);
  std::vector<int> values = array.read<int>();
  std::ranges::sort(values);
  EXPECT_TRUE(std::ranges::equal(values, std::views::iota(1, 21)));
}

TEST_P(Hierarchy, AStaleHandleDoesNotBringBackAnErasedArray) {
  const std::vector<std::string> before = keys();
  const Array array = root.create_array("a", ints());
  root.erase("a");
  EXPECT_THROW(array.resize({8}), NodeNotFoundError);
  EXPECT_THROW(array.update_attributes([](Json&) {}), NodeNotFoundError);
  EXPECT_EQ(keys(), before);
}

TEST_P(Hierarchy, ARefusedAppendDoesNotGrowTheArray) {
  const Array array = root.create_array("a", ints());
  const double value = 1;
  EXPECT_THROW(array.append({.data = &value, .shape = {1}}), ArgumentError);
  EXPECT_THROW(array.append({.data = &value, .dtype = array.dtype(), .shape = {1, 1}}),
               ArgumentError);
  EXPECT_THAT(root.open_array("a").shape(), ElementsAre(4));
}

TEST_P(Hierarchy, ConsolidatedMetadataFollowsEveryChange) {
  root.create_array("g/old", ints());
  consolidate_metadata(store);
  consolidate_metadata({store, "g"});
  root.create_array("g/h/new", ints());
  root.erase("g/old");
  EXPECT_THAT(names_of(open_group(store).members(std::nullopt)),
              ElementsAre("g", "g/h", "g/h/new"));
  EXPECT_THAT(names_of(open_group({store, "g"}).members(std::nullopt)),
              UnorderedElementsAre("h", "h/new"));
}

TEST_P(Hierarchy, ConsolidatingKeepsAChangeThatComesMeanwhile) {
  consolidate_metadata(store);
  consolidate_metadata({std::make_shared<HookedStore>(store, [&] {
    if (!root.kind_of("late")) root.create_array("late", ints());
  })});
  EXPECT_THAT(names_of(open_group(store).members()), ElementsAre("late"));
}

TEST_P(Hierarchy, CountsWhatIsStored) {
  const Array array = root.create_array("a", ints(5));
  const std::uint64_t empty = array.nbytes_stored();
  array.write(std::vector{7}, {Slice{2, 5}});
  EXPECT_EQ(array.nchunks_initialized(), 2);
  EXPECT_GT(array.nbytes_stored(), empty);
  EXPECT_THAT(array.write_chunk_sizes(), ElementsAre(Shape{2, 2, 1}));
}

INSTANTIATE_TEST_SUITE_P(Formats, Hierarchy, ::testing::Values(2, 3));

}  // namespace
}  // namespace blazarr
