#include <gtest/gtest.h>

#include "blazarr/errors.h"
#include "codec/filter_chain.h"
#include "support/scoped_settings.h"

namespace blazarr {
namespace {

using namespace std::string_literals;
using Items = std::vector<std::string_view>;

std::string three_items() { return "\3\0\0\0\2\0\0\0hi\0\0\0\0\2\0\0\0\xC3\xA9"s; }

Items items_of(const std::string& views) {
  Items items(views.size() / kViewSize);
  copy_bytes(bytes_of(views), std::as_writable_bytes(std::span(items)).data());
  return items;
}

TEST(Vlen, StoresTheCountThenEachLengthAndItem) {
  FilterChain chain("vlen-utf8", "{}", {.dtype = "string", .count = 3});
  const Items items = {"hi", {}, "é"};
  EXPECT_EQ(chain.encode(elements(items)), three_items());
  EXPECT_EQ(items_of(chain.decode(three_items())), items);
  EXPECT_EQ(items_of(chain.decode(three_items(), {2 * kViewSize, kViewSize})), Items{"é"});
}

TEST(Vlen, RefusesEveryTruncationAndTrailingBytes) {
  FilterChain chain("vlen-utf8", "{}", {.dtype = "string", .count = 3});
  for (std::size_t size = 0; size < three_items().size(); ++size) {
    const std::string cut = three_items().substr(0, size);
    EXPECT_THROW(chain.decode(cut), CorruptChunkError) << size;
    EXPECT_THROW(chain.decode(cut, {0, kViewSize}), CorruptChunkError) << size;
  }
  EXPECT_THROW(chain.decode(three_items() + "x"), CorruptChunkError);
}

TEST(Vlen, RefusesAWrongCountOrLength) {
  FilterChain chain("vlen-bytes", "{}", {.dtype = "bytes", .count = 1});
  EXPECT_THROW(chain.decode(three_items()), CorruptChunkError);
  EXPECT_THROW(chain.decode("\1\0\0\0\xFF\xFF\xFF\xFFx"s), CorruptChunkError);
}

TEST(Vlen, OnlyStringsMustBeUtf8) {
  const std::string stored = "\1\0\0\0\1\0\0\0\xFF"s;
  FilterChain strings("vlen-utf8", "{}", {.dtype = "string"});
  EXPECT_THROW(strings.decode(stored), CorruptChunkError);
  EXPECT_THROW(strings.encode(elements(Items{"\xFF"})), ArgumentError);
  FilterChain bytes("vlen-bytes", "{}", {.dtype = "bytes"});
  EXPECT_EQ(items_of(bytes.decode(stored)), Items{"\xFF"});
}

TEST(Vlen, RefusesOtherTypes) {
  EXPECT_THROW(FilterChain("vlen-utf8", "{}", {.dtype = "complex128"}), MetadataError);
  EXPECT_THROW(FilterChain("vlen-utf8", "{}", {.dtype = "bytes"}), MetadataError);
}

TEST(Vlen, DoesNotWriteWhatItCouldNotRead) {
  const ScopedSettings scope({.max_chunk_bytes = 4096});
  FilterChain chain("vlen-bytes", "{}", {.dtype = "bytes"});
  EXPECT_THROW(chain.encode(elements(Items{std::string(4096, 'x')})), LimitError);
}

}  // namespace
}  // namespace blazarr
