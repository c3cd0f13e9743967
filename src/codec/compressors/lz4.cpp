// numcodecs' LZ4: the decoded size in four bytes, then one LZ4 block. Nothing in it says where the
// block ends, so only decoding all of it shows that it is whole.
#include <lz4.h>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"
#include "codec/device_stage.h"
#include "kernel/lz4.h"

namespace blazarr {
namespace {

constexpr std::size_t kHeaderSize = sizeof(std::uint32_t);
constexpr std::uint64_t kMaxRatio = 255;

class Lz4 final : public Compressor, public DeviceCompressor {
 public:
  explicit Lz4(const CodecContext& context)
      : Compressor(context),
        acceleration_(static_cast<int>(
            CodecSettings(context).integer("acceleration", INT32_MIN, INT32_MAX, 1))) {
    if (context.creating) check_fits("lz4", context.decoded.size.value_or(0), LZ4_MAX_INPUT_SIZE);
  }

  Json configuration() const override { return Json::object({{"acceleration", acceleration_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    check_fits("lz4", decoded.size(), LZ4_MAX_INPUT_SIZE);
    const auto size = static_cast<int>(decoded.size());
    const int bound = LZ4_compressBound(size);
    const MutableByteSpan buffer = out.reserve(kHeaderSize + bound);
    store_le<std::int32_t>(buffer.data(), size);
    const int written = LZ4_compress_fast(reinterpret_cast<const char*>(decoded.data()),
                                          reinterpret_cast<char*>(&buffer[kHeaderSize]), size,
                                          bound, acceleration_);
    if (written <= 0) throw Error("the block is larger than LZ4's own bound");
    return buffer.first(kHeaderSize + written);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    const ByteSpan bytes = encoded.all();
    if (bytes.size() <= kHeaderSize) throw_truncated();
    const std::size_t size = load_le<std::uint32_t>(bytes.data());
    const ByteSpan block = bytes.subspan(kHeaderSize);
    check_claimed_size(size, block.size(), kMaxRatio);
    const MutableByteSpan buffer = out.reserve(size);
    if (!decode_lz4(block, buffer)) throw CorruptChunkError("the data is damaged or truncated");
    return buffer;
  }

  std::optional<device::Format> device_format(device::Direction /*direction*/,
                                              GpuDecode /*choice*/) const override {
    return device::Format::kLz4;
  }

  std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t size,
                                       GpuDecode /*choice*/) const override {
    if (encoded.size() <= kHeaderSize || load_le<std::uint32_t>(encoded.data()) != size) return {};
    return encoded.subspan(kHeaderSize);
  }

  bool stores_size_first() const override { return true; }

 private:
  int acceleration_;
};

}  // namespace

std::unique_ptr<Codec> make_lz4(const CodecContext& context) {
  return std::make_unique<Lz4>(context);
}

}  // namespace blazarr
