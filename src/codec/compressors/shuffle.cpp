// numcodecs' byte shuffle, which helps a compressor that follows it.
#include "kernel/shuffle.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/device_stage.h"

namespace blazarr {
namespace {

class Shuffle final : public Codec, public ByteShuffle {
 public:
  explicit Shuffle(const CodecContext& context)
      : size_(context.decoded.size),
        max_size_(context.decoded.max_size),
        // zarr-python takes the default from the data type in v3 only.
        width_(std::max<std::int64_t>(
            CodecSettings(context).integer(
                "elementsize", INT32_MIN, INT32_MAX,
                context.zarr_format == 3 ? static_cast<std::int64_t>(context.decoded.dtype.size())
                                         : 4),
            1)),
        allows_leftover_bytes_(!context.creating && size_ && *size_ % width_ != 0) {
    if (context.creating && size_) count_elements<MetadataError>(*size_);
  }

  ChunkFormat encoded_format() const override {
    return size_ ? ChunkFormat::exactly(*size_) : ChunkFormat::at_most(max_size_);
  }

  // This never writes 0, which numcodecs reads as no shuffle and netCDF as the element size.
  Json configuration() const override { return Json::object({{"elementsize", width_}}); }

  std::size_t width() const override { return width_; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    if (width_ == 1) return decoded;
    const std::size_t count = count_elements<ArgumentError>(decoded.size());
    const MutableByteSpan buffer = out.reserve(decoded.size());
    shuffle(decoded.data(), width_, count, buffer.data());
    copy_bytes(decoded.subspan(count * width_), buffer.data() + count * width_);
    return buffer;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    return decode_elements(encoded.all(), {.offset = 0, .size = encoded.size()}, out);
  }

  ByteSpan decode_range(CodecInput& encoded, CodecOutput& out, ByteRange wanted,
                        std::uint64_t size) const override {
    if (encoded.size() != size || wanted.offset % width_ != 0 || wanted.size % width_ != 0) {
      return Codec::decode_range(encoded, out, wanted, size);
    }
    return decode_elements(encoded.all(), wanted, out);
  }

 private:
  template <class Failure>
  std::size_t count_elements(std::uint64_t size) const {
    if (size % width_ == 0 || allows_leftover_bytes_) return size / width_;
    throw Failure(fmt::format("{} bytes are not a multiple of elementsize {}", size, width_));
  }

  ByteSpan decode_elements(ByteSpan planes, ByteRange wanted, CodecOutput& out) const {
    if (width_ == 1) return planes.subspan(wanted.offset, wanted.size);
    const std::size_t count = count_elements<CorruptChunkError>(planes.size());
    const MutableByteSpan buffer = out.reserve(wanted.size);
    unshuffle(planes.data() + wanted.offset / width_, count, width_, wanted.size / width_,
              buffer.data());
    const std::size_t leftover = wanted.size % width_;
    copy_bytes(planes.last(leftover), buffer.last(leftover).data());
    return buffer;
  }

  std::optional<std::uint64_t> size_;
  std::uint64_t max_size_;
  std::size_t width_;
  // HDF5 and netCDF leave the bytes after the last whole element unshuffled, as happens when a
  // checksum comes first. numcodecs refuses such chunks.
  bool allows_leftover_bytes_;
};

}  // namespace

std::unique_ptr<Codec> make_shuffle(const CodecContext& context) {
  return std::make_unique<Shuffle>(context);
}

}  // namespace blazarr
