// zstd frames: what our decoder of dense ones accepts, libzstd decodes to the same bytes.
#include <zstd.h>

#include "base/bytes.h"
#include "codec/chain.h"
#include "codec/compressors/zstd/dense_decoder.h"
#include "harness.h"

namespace blazarr::fuzz {

void run(std::string_view input) {
  const std::uint64_t size = ZSTD_getFrameContentSize(input.data(), input.size());
  if (size == 0 || size > kMaxChunkBytes) return;
  const MemoryInput frame(bytes_of(input));
  std::vector<std::byte> whole(size);
  std::vector<std::byte> part(size);
  const std::size_t enough = size - size / 8;
  const bool has_part = zstd::decode_if_dense(frame, part, enough);
  if (!zstd::decode_if_dense(frame, whole, size)) return;
  std::vector<std::byte> theirs(size);
  expect(
      ZSTD_decompress(theirs.data(), size, input.data(), input.size()) == size && whole == theirs,
      "libzstd decodes the same");
  expect(has_part && text_of(part).starts_with(text_of(whole).substr(0, enough)),
         "a part is the start of the whole");
}

}  // namespace blazarr::fuzz
