// Bob Jenkins's lookup3 hash, in its little-endian form.
#include <array>
#include <bit>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/checksums/checksum.h"
#include "codec/codec_settings.h"

namespace blazarr {
namespace {

using State = std::array<std::uint32_t, 3>;

// Adds up to twelve bytes, padded with zeros.
void absorb(State& state, ByteSpan bytes) {
  State words = {};
  copy_bytes(bytes, std::as_writable_bytes(std::span(words)).data());
  for (std::size_t i = 0; i < state.size(); ++i) state[i] += words[i];
}

void mix(State& state) {
  const auto round = [](std::uint32_t& x, std::uint32_t y, std::uint32_t& z, int bits) {
    x = (x - z) ^ std::rotl(z, bits);
    z += y;
  };
  auto& [a, b, c] = state;
  round(a, b, c, 4);
  round(b, c, a, 6);
  round(c, a, b, 8);
  round(a, b, c, 16);
  round(b, c, a, 19);
  round(c, a, b, 4);
}

std::uint32_t finish(State state) {
  std::size_t last = 1;
  for (const int bits : {14, 11, 25, 16, 4, 14, 24}) {
    const std::uint32_t previous = state[last];
    last = (last + 1) % state.size();
    state[last] = (state[last] ^ previous) - std::rotl(previous, bits);
  }
  return state[last];
}

std::uint32_t lookup3(ByteSpan bytes, std::uint32_t seed) {
  const std::uint32_t start = 0xDEADBEEF + static_cast<std::uint32_t>(bytes.size()) + seed;
  if (bytes.empty()) return start;
  State state = {start, start, start};
  for (; bytes.size() > sizeof(State); bytes = bytes.subspan(sizeof(State))) {
    absorb(state, bytes.first(sizeof(State)));
    mix(state);
  }
  absorb(state, bytes);
  return finish(state);
}

}  // namespace

std::unique_ptr<Codec> make_jenkins_lookup3(const CodecContext& context) {
  const CodecSettings settings(context);
  if (settings.find("prefix") != nullptr) {
    throw UnsupportedError("a prefix is not supported: numcodecs defines no JSON form for it");
  }
  const auto seed = static_cast<std::uint32_t>(settings.integer("initval", 0, UINT32_MAX, 0));
  return make_checksum(
      context, [seed](ByteSpan bytes) { return lookup3(bytes, seed); }, ChecksumLocation::kEnd,
      Json::object({{"initval", seed}, {"prefix", nullptr}}));
}

}  // namespace blazarr
