// A chunk of these codecs is a container of one of nvCOMP's managers, so even values on the host go
// through a GPU.
#include "gpu/nvcomp_codecs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "codec/codec_settings.h"
#include "codec/device_stage.h"
#include "codec/registry.h"
#include "format/codec_spec.h"
#include "gpu/library.h"
#include "gpu/nvcomp_container.h"

namespace blazarr {
namespace {

using device::Direction;
using device::Format;

// In the order of the formats.
constexpr std::array<std::string_view, 6> kIds = {"nvcomp_ANS",      "nvcomp_Bitcomp",
                                                  "nvcomp_Cascaded", "nvcomp_Gdeflate",
                                                  "nvcomp_LZ4",      "nvcomp_Snappy"};
constexpr auto kFirstFormat = static_cast<std::size_t>(Format::kAnsContainer);

class NvcompContainer final : public Codec, public DeviceCompressor {
 public:
  NvcompContainer(const CodecContext& context, Format format)
      : format_(format),
        max_size_(context.decoded.max_size),
        device_(
            static_cast<int>(CodecSettings(context).integer("device_ordinal", 0, INT32_MAX, 0))) {}

  // nvCOMP's own bounds are a little over twice the size, but asking for them needs a GPU.
  ChunkFormat encoded_format() const override {
    return ChunkFormat::at_most(saturating_add(saturating_multiply(max_size_, 3), kMiB));
  }

  Json configuration() const override { return Json::object({{"device_ordinal", device_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    return code(Direction::kEncode, decoded, out);
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    return code(Direction::kDecode, encoded.all(), out);
  }

  std::optional<Format> device_format(Direction /*direction*/,
                                      GpuDecode /*choice*/) const override {
    return format_;
  }

  std::optional<ByteSpan> device_input(ByteSpan encoded, std::uint64_t /*size*/,
                                       GpuDecode /*choice*/) const override {
    return encoded;
  }

 private:
  ByteSpan code(Direction direction, ByteSpan input, CodecOutput& out) const {
    const device::CodedContainer coded(usable_device(), format_, direction, {input.data()},
                                       input.size(), max_size_);
    const MutableByteSpan buffer = out.reserve(coded.size());
    coded.copy_to({buffer.data()});
    return buffer;
  }

  // The ordinal is that of the machine that wrote the array, which may have had more GPUs.
  int usable_device() const {
    try {
      return device_ < device::backend().device_count() ? device_ : 0;
    } catch (const UnsupportedError& error) {
      throw UnsupportedError(fmt::format("the codec {} runs only on a GPU, and {}",
                                         kIds.at(static_cast<std::size_t>(format_) - kFirstFormat),
                                         error.cause()));
    }
  }

  Format format_;
  std::uint64_t max_size_;
  int device_;
};

std::optional<Format> find_container_format(std::string_view id) {
  const auto* const found = std::ranges::find(kIds, id);
  if (found == kIds.end()) return std::nullopt;
  return static_cast<Format>(kFirstFormat + (found - kIds.begin()));
}

}  // namespace

Format container_format(std::string_view id) {
  if (const std::optional format = find_container_format(id)) return *format;
  throw ArgumentError(fmt::format("'{}' is not a codec of nvCOMP", id));
}

std::optional<CodecDefinition> find_gpu_codec(std::string_view name) {
  if (!name.starts_with(kNumcodecsPrefix)) return std::nullopt;
  const std::optional format = find_container_format(name.substr(kNumcodecsPrefix.size()));
  if (!format) return std::nullopt;
  const auto make = [format = *format](const CodecContext& context) {
    return std::make_unique<NvcompContainer>(context, format);
  };
  return CodecDefinition{.kind = CodecKind::kBytesToBytes, .make = make};
}

}  // namespace blazarr
