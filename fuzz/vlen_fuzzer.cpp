// Chunks of variable-size items: any chunk that decodes must encode to the same bytes again.
#include "base/bytes.h"
#include "codec/chain.h"
#include "harness.h"

namespace blazarr::fuzz {
namespace {

void round_trip(ByteSpan stored, const std::string& codec, std::string_view dtype) {
  const std::int64_t count = std::max(std::to_integer<int>(stored.front()), 1);
  const CodecChain chain({{codec}}, ChunkFormat::array(DataType::parse(dtype), {count}, ""), {});
  MemoryInput input(stored);
  ChainScratch decoding;
  ChainScratch encoding;
  const ByteRange middle = {.offset = count / 2 * kViewSize, .size = kViewSize};
  chain.decode(input, middle, nullptr, decoding);
  const ByteSpan items = chain.decode(input, decoding);
  ByteSpan again;
  expect(
      succeeds([&] { again = chain.encode(items, encoding); }) && text_of(again) == text_of(stored),
      "items are encoded as they were stored");
}

}  // namespace

void run(std::string_view input) {
  if (input.empty() || input.size() > kMaxChunkBytes) return;
  round_trip(bytes_of(input), "vlen-bytes", "bytes");
  round_trip(bytes_of(input), "vlen-utf8", "string");
}

}  // namespace blazarr::fuzz
