// Blosc frames: what we accept, c-blosc decodes to the same bytes.
#include <blosc.h>

#include "base/bytes.h"
#include "codec/builtin.h"
#include "harness.h"

namespace blazarr::fuzz {
namespace {

constexpr std::size_t kDecodedSizeOffset = 4;
constexpr std::size_t kFrameSizeOffset = 12;

std::uint32_t header_field(std::string_view frame, std::size_t offset) {
  return load_le<std::uint32_t>(bytes_of(frame).data() + offset);
}

std::optional<std::string> decode_with_c_blosc(std::string_view input) {
  // Other bytes may follow a frame, but c-blosc validates only the frame itself.
  const std::string_view frame = input.substr(0, header_field(input, kFrameSizeOffset));
  std::size_t size = 0;
  if (blosc_cbuffer_validate(frame.data(), frame.size(), &size) != 0) return {};
  std::string decoded(size, '\0');
  if (blosc_decompress_ctx(frame.data(), decoded.data(), size, 1) != std::ssize(decoded)) return {};
  return decoded;
}

}  // namespace

void run(std::string_view input) {
  if (input.size() < BLOSC_MIN_HEADER_LENGTH) return;
  const std::uint64_t size = header_field(input, kDecodedSizeOffset);
  if (size == 0 || size > kMaxChunkBytes) return;
  const ChunkFormat decoded = ChunkFormat::exactly(size);
  const std::unique_ptr<Codec> codec =
      make_numcodecs_blosc({.decoded = decoded, .configuration = Json::object()});
  const std::optional<std::string> ours = decode_whole_and_by_range(*codec, decoded, input);
  expect(!ours || ours == decode_with_c_blosc(input), "c-blosc decodes the same");
}

}  // namespace blazarr::fuzz
