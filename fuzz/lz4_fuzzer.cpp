// LZ4 blocks, each after its decoded size in two bytes: what we accept, liblz4 decodes to the same
// bytes. And whatever liblz4 encodes, we accept.
#include <lz4.h>

#include "base/bytes.h"
#include "harness.h"
#include "kernel/lz4.h"

namespace blazarr::fuzz {
namespace {

void check_decoding(std::string_view block, std::size_t size) {
  std::vector<std::byte> whole(size);
  std::vector<std::byte> part(size - size / 8);
  const bool has_part = decode_lz4_prefix(bytes_of(block), part);
  if (!decode_lz4(bytes_of(block), whole)) return;
  std::string theirs(size, '\0');
  expect(LZ4_decompress_safe(block.data(), theirs.data(), static_cast<int>(block.size()),
                             std::ssize(theirs)) == std::ssize(theirs) &&
             text_of(whole) == theirs,
         "liblz4 decodes the same");
  expect(has_part && theirs.starts_with(text_of(part)), "a part is the start of the whole");
}

void check_round_trip(std::string_view data) {
  std::string block(LZ4_compressBound(std::ssize(data)), '\0');
  block.resize(LZ4_compress_default(data.data(), block.data(), static_cast<int>(data.size()),
                                    std::ssize(block)));
  std::vector<std::byte> decoded(data.size());
  expect(decode_lz4(bytes_of(block), decoded) && text_of(decoded) == data,
         "we decode what liblz4 encodes");
}

}  // namespace

void run(std::string_view input) {
  check_round_trip(input);
  if (input.size() < sizeof(std::uint16_t)) return;
  const std::size_t size = load_le<std::uint16_t>(bytes_of(input).data());
  if (size > 0) check_decoding(input.substr(sizeof(std::uint16_t)), size);
}

}  // namespace blazarr::fuzz
