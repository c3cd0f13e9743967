// Blosc 1. A frame describes itself, so the settings matter only for encoding.
#include <blosc.h>
#include <fmt/format.h>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/chain.h"
#include "codec/codec_settings.h"
#include "codec/compressors/blosc/reader.h"
#include "codec/compressors/blosc/writer.h"
#include "codec/compressors/compressor.h"

namespace blazarr {
namespace {

enum class Spelling : std::uint8_t { kZarr, kNumcodecs };

// In the order of c-blosc's codes.
const std::initializer_list<std::string_view> kCompressors = {"blosclz", "lz4",  "lz4hc",
                                                              "snappy",  "zlib", "zstd"};
const std::initializer_list<std::string_view> kShuffles = {"noshuffle", "shuffle", "bitshuffle"};
// Shuffles bits for one-byte types, and bytes for the others.
constexpr int kAutoShuffle = -1;

// Smaller inputs are loaded whole, even when only a part is wanted.
constexpr std::uint64_t kSmallInputSize = 64 * kKiB;

std::uint64_t read_type_size(const CodecContext& context, const CodecSettings& settings) {
  auto size = static_cast<std::size_t>(settings.integer("typesize", 0, INT32_MAX, 0));
  if (size == 0) size = context.decoded.dtype.size();
  // c-blosc takes anything larger as plain bytes.
  return size == 0 || size > BLOSC_MAX_TYPESIZE ? 1 : size;
}

// Names and numbers are both unambiguous, so either is accepted under either codec name.
int read_shuffle(const CodecSettings& settings, int fallback) {
  const Json* value = settings.find("shuffle");
  const std::string* name = value != nullptr ? value->if_string() : nullptr;
  if (name != nullptr && name->find_first_of("012") == std::string::npos) {
    return static_cast<int>(settings.choice("shuffle", kShuffles));
  }
  return static_cast<int>(settings.integer("shuffle", kAutoShuffle, BLOSC_BITSHUFFLE, fallback));
}

class Blosc final : public Compressor {
 public:
  Blosc(const CodecContext& context, const CodecSettings& settings, Spelling spelling)
      : Compressor(context),
        spelling_(spelling),
        stated_shuffle_(
            read_shuffle(settings, spelling == Spelling::kZarr ? kAutoShuffle : BLOSC_SHUFFLE)),
        settings_{.compressor = static_cast<int>(settings.choice(
                      "cname", kCompressors, spelling == Spelling::kZarr ? BLOSC_ZSTD : BLOSC_LZ4)),
                  .level = static_cast<int>(settings.integer("clevel", 0, 9, 5)),
                  .shuffle = stated_shuffle_,
                  .type_size = read_type_size(context, settings),
                  .block_size =
                      static_cast<std::uint64_t>(settings.integer("blocksize", 0, INT32_MAX, 0))},
        // TensorStore refuses this key in v2.
        states_type_size_(spelling == Spelling::kZarr ||
                          (context.zarr_format == 3 && settings.find("typesize") != nullptr)) {
    if (stated_shuffle_ == kAutoShuffle) {
      settings_.shuffle = settings_.type_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    }
    if (context.creating) check_can_encode(context.decoded.size.value_or(0));
  }

  Json configuration() const override {
    const Json shuffle = spelling_ == Spelling::kZarr ? Json(kShuffles.begin()[settings_.shuffle])
                                                      : Json(stated_shuffle_);
    Json settings = Json::object({{"cname", compressor_name()},
                                  {"clevel", settings_.level},
                                  {"shuffle", shuffle},
                                  {"blocksize", settings_.block_size}});
    if (states_type_size_) settings.set("typesize", settings_.type_size);
    return settings;
  }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    check_can_encode(decoded.size());
    return write_blosc_frame(decoded, settings_, out);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    return decode_part(encoded, out, std::nullopt, kStreamedInputSize);
  }

  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t size) const override {
    return decode_part(encoded, out, wanted,
                       wanted.size > size / 2 ? kStreamedInputSize : kSmallInputSize);
  }

 private:
  std::string compressor_name() const {
    return std::string(kCompressors.begin()[settings_.compressor]);
  }

  void check_can_encode(std::uint64_t size) const {
    check_fits("blosc", size, BLOSC_MAX_BUFFERSIZE);
    if (blosc_compname_to_compcode(compressor_name().c_str()) < 0) {
      throw UnsupportedError(
          fmt::format("the system's c-blosc was built without {}", compressor_name()));
    }
  }

  // An input smaller than `load_below` is fetched at once, which saves a fetch for its header.
  ByteSpan decode_part(CodecInput& encoded, CodecOutput& out, std::optional<ByteRange> wanted,
                       std::uint64_t load_below) const {
    if (encoded.size() < load_below && !encoded.in_memory()) {
      MemoryInput loaded(encoded.all());
      return decode_part(loaded, out, wanted, 0);
    }
    const BloscReader frame(encoded);
    check_claimed_size(frame.decoded_size(), frame.encoded_size(), frame.max_ratio());
    const ByteRange range = wanted.value_or(ByteRange{.offset = 0, .size = frame.decoded_size()});
    if (range.end() > frame.decoded_size()) throw_truncated();
    return frame.decode(encoded, range, out);
  }

  Spelling spelling_;
  int stated_shuffle_;
  BloscSettings settings_;
  bool states_type_size_;
};

}  // namespace

std::unique_ptr<Codec> make_blosc(const CodecContext& context) {
  return std::make_unique<Blosc>(context, CodecSettings(context), Spelling::kZarr);
}

std::unique_ptr<Codec> make_numcodecs_blosc(const CodecContext& context) {
  return std::make_unique<Blosc>(context, CodecSettings(context), Spelling::kNumcodecs);
}

}  // namespace blazarr
