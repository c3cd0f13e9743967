// Any bytes: libzstd decodes to them the frame that our encoder of dense ones makes.
#include <zstd.h>

#include "codec/compressors/zstd/block.h"
#include "codec/compressors/zstd/dense_encoder.h"
#include "codec/compressors/zstd/match_finder.h"
#include "codec/compressors/zstd/processor.h"
#include "harness.h"
#include "support/exact_output.h"

namespace blazarr::fuzz {

void run(std::string_view input) {
  if (!zstd::has_fast_shifts()) return;
  // Half the inputs come again: across the end of a block, or as far back as an offset goes.
  std::string data(input);
  if (input.size() % 2 == 1 && input.size() < zstd::kMaxBlockSize / 2) {
    data.resize(input.size() % 4 == 1
                    ? zstd::kMaxBlockSize - input.size() / 2
                    : zstd::MatchFinder::kMaxOffset - 8 + input.size() % 16 / 4 * 4);
    data += input;
  }
  const std::vector<char> chunk(data.begin(), data.end());
  ExactOutput out;
  const ByteSpan frame = zstd::encode_as_dense(std::as_bytes(std::span(chunk)), true, out);
  std::vector<char> decoded(chunk.size());
  const std::size_t size =
      ZSTD_decompress(decoded.data(), decoded.size(), frame.data(), frame.size());
  expect(size == chunk.size() && decoded == chunk, "libzstd decodes what was encoded");
}

}  // namespace blazarr::fuzz
