// What every writable store must do.

#include <thread>

#include "support/stores.h"

namespace blazarr {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

struct StoreKind {
  const char* name;
  std::shared_ptr<Store> (*make)(const fs::path& folder, const Contents& contents);
};

std::shared_ptr<Store> filled(std::shared_ptr<Store> store, const Contents& contents) {
  for (const auto& [key, value] : contents) store->put(key, value);
  return store;
}

constexpr std::array<StoreKind, 4> kKinds = {{
    {"memory", [](const fs::path&, const Contents& with) { return filled(memory_store(), with); }},
    {"local",
     [](const fs::path& in, const Contents& with) { return filled(local_store(in / "s"), with); }},
    {"new_zip",
     [](const fs::path& in, const Contents& with) {
       return filled(zip_store(in / "s.zip", ZipMode::kCreate), with);
     }},
    {"appended_zip",
     [](const fs::path& in, const Contents& with) {
       filled(zip_store(in / "s.zip", ZipMode::kCreate), with)->close();
       return zip_store(in / "s.zip", ZipMode::kAppend);
     }},
}};

class EveryStore : public FolderTest, public testing::WithParamInterface<StoreKind> {
 protected:
  std::shared_ptr<Store> make(const Contents& contents = {}) {
    return GetParam().make(folder, contents);
  }
};

INSTANTIATE_TEST_SUITE_P(, EveryStore, testing::ValuesIn(kKinds),
                         [](const auto& test) { return test.param.name; });

TEST_P(EveryStore, PutsGetsAndErases) {
  const auto store = make({{"a/b", "old"}, {"empty", ""}, {"é ..\n", "odd"}});
  EXPECT_EQ(store->get("empty"), "");
  EXPECT_EQ(store->get("a/c"), std::nullopt);
  EXPECT_EQ(store->get("no/such/folder"), std::nullopt);
  store->put("a/b", "new");
  store->erase("empty");
  store->erase("never/there");
  EXPECT_EQ(contents(*store), (Contents{{"a/b", "new"}, {"é ..\n", "odd"}}));
}

TEST_P(EveryStore, RefusesAValueOverTheLimit) {
  const auto store = make({{"key", "12345"}});
  EXPECT_EQ(store->get("key", 5), "12345");
  EXPECT_THROW(store->get("key", 4), LimitError);
}

TEST_P(EveryStore, RefusesWhatIsNoKey) {
  const auto store = make({{"a/b", "kept"}});
  for (const std::string key : {"..", "../x", "a/../a/b", "a/..", "/a", "a/", "a//b", ".", "./a"}) {
    SCOPED_TRACE(key);
    EXPECT_THROW(store->open(key), ArgumentError);
    EXPECT_THROW(get_each(*store, std::vector(5, key)), ArgumentError);
    EXPECT_THROW(store->begin(key), ArgumentError);
    EXPECT_THROW(store->list_folder(key), ArgumentError);
    EXPECT_THROW(store->erase_folder(key), ArgumentError);
  }
  EXPECT_THROW(store->open(""), ArgumentError);
  EXPECT_THROW(store->open(std::string("a/b\0c", 5)), ArgumentError);
  EXPECT_EQ(store->get("a/b"), "kept");
}

TEST_P(EveryStore, ReadsRanges) {
  const auto store = make({{"key", "0123456789"}});
  const auto snapshot = store->open("key");
  std::string text(5, '?');
  const MutableByteSpan into = std::as_writable_bytes(std::span(text));
  const std::array<ReadRequest, 3> requests = {{{7, into.first(3)}, {10, {}}, {1, into.last(2)}}};
  ASSERT_TRUE(snapshot->read(requests));
  EXPECT_EQ(text, "78912");
  EXPECT_THROW(read_part(*snapshot, 8, 3), ArgumentError);
  EXPECT_THROW(read_part(*snapshot, UINT64_MAX, 2), ArgumentError);
}

TEST_P(EveryStore, OpensBatches) {
  const auto store = make({{"c/0/0", "a"}, {"c/0/2", "b"}, {"c/0/3", ""}, {"top", "t"}});
  EXPECT_THAT(get_each(*store, {"c/0/0", "c/0/1", "c/0/2", "c/0/3", "top", "c/0/0"}),
              ElementsAre("a", "absent", "b", "", "t", "a"));
  EXPECT_THAT(get_each(*store, {"x", "y", "z", "top"}),
              ElementsAre("absent", "absent", "absent", "t"));
  EXPECT_THAT(get_each(*store, {"d/1/0", "d/1/1", "d/1/2", "d/1/3"}), testing::Each("absent"));
}

TEST_P(EveryStore, SnapshotKeepsItsVersionAndOutlivesTheStore) {
  auto store = make({{"changed", "old"}, {"erased", "old"}});
  const auto changed = store->open("changed");
  const auto erased = store->open("erased");
  EXPECT_TRUE(changed->is_current());
  store->put("changed", "new");
  EXPECT_FALSE(changed->is_current());
  EXPECT_TRUE(erased->is_current());
  store->erase("erased");
  EXPECT_FALSE(erased->is_current());
  store.reset();
  EXPECT_EQ(read_all(*changed), "old");
  EXPECT_EQ(read_all(*erased), "old");
}

TEST_P(EveryStore, BuildsValuesFromInterleavedPieces) {
  const auto store = make({{"a", "old"}});
  const auto a = store->begin("a");
  const auto b = store->begin("b");
  for (const std::string_view piece : {"..", "", "...", "data"}) {
    a->append(bytes_of(piece));
    b->append(bytes_of("b"));
  }
  a->rewrite_start(bytes_of("index"));
  EXPECT_EQ(contents(*store), (Contents{{"a", "old"}}));
  ASSERT_TRUE(a->commit());
  ASSERT_TRUE(b->commit());
  EXPECT_EQ(contents(*store), (Contents{{"a", "indexdata"}, {"b", "bbbb"}}));
  EXPECT_EQ(read_part(*store->open("a"), 1, 6), "ndexda");
}

TEST_P(EveryStore, DroppedOrFailedTransactionChangesNothing) {
  const auto store = make({{"key", "old"}});
  store->begin("key")->append(bytes_of("dropped"));
  const auto failed = store->begin("key");
  failed->append(bytes_of("x"));
  EXPECT_THROW(failed->rewrite_start(bytes_of("too long")), ArgumentError);
  EXPECT_THROW(std::ignore = failed->commit(), ArgumentError);
  EXPECT_EQ(contents(*store), (Contents{{"key", "old"}}));
}

TEST_P(EveryStore, ConditionalEraseNeverLosesALaterWrite) {
  const auto store = make({{"key", "old"}});
  auto eraser = store->begin("key");
  EXPECT_EQ(read_all(*eraser->current()), "old");
  // The writer either waits for the eraser, or makes it conflict.
  std::thread writer([&] { store->put("key", "new"); });
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::ignore = eraser->commit_erase();
  eraser.reset();
  writer.join();
  EXPECT_EQ(store->get("key"), "new");
}

TEST_P(EveryStore, ThreadsCountingInOneKeyLoseNothing) {
  const auto store = make();
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) thread = std::jthread([&] { count_up(*store, "a/n", 100); });
  threads = {};
  EXPECT_EQ(contents(*store), (Contents{{"a/n", "400"}}));
}

TEST_P(EveryStore, Lists) {
  const auto store = make(
      {{"a.x", "1"}, {"a/b/c", "2"}, {"a/b/d", "3"}, {"a/e", "4"}, {"a0", "5"}, {"ab/f", "6"}});
  EXPECT_THAT(store->list_folder("").keys, UnorderedElementsAre("a.x", "a0"));
  EXPECT_THAT(store->list_folder("").folders, UnorderedElementsAre("a", "ab"));
  EXPECT_THAT(store->list_folder("a").keys, ElementsAre("e"));
  EXPECT_THAT(store->list_folder("a").folders, ElementsAre("b"));
  EXPECT_EQ(contents(*store, "a"), (Contents{{"b/c", "2"}, {"b/d", "3"}, {"e", "4"}}));
  EXPECT_THAT(contents(*store, "absent"), IsEmpty());
  EXPECT_THAT(contents(*store, "a0"), IsEmpty());
}

TEST_P(EveryStore, ErasesFolders) {
  const auto store = make({{"a/b/c", "1"}, {"a/d", "2"}, {"ab/e", "3"}, {"f", "4"}});
  for (const char* name : {"a", "absent", "f"}) store->erase_folder(name);
  EXPECT_EQ(contents(*store), (Contents{{"ab/e", "3"}, {"f", "4"}}));
  EXPECT_THAT(store->list_folder("").folders, ElementsAre("ab"));
  store->erase_folder("");
  EXPECT_THAT(contents(*store), IsEmpty());
}

TEST_P(EveryStore, ReadsInAForkedChild) {
  const auto store = make({{"key", "value"}});
  EXPECT_TRUE(succeeded(start_child([&] { EXPECT_EQ(store->get("key"), "value"); })));
}

}  // namespace
}  // namespace blazarr
