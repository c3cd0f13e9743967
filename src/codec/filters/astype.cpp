// `numcodecs.astype`: a NumPy cast each way.
#include <cmath>

#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/filters/element_filter.h"
#include "format/data_type_json.h"
#include "kernel/convert.h"

namespace blazarr {
namespace {

class AsType final : public ElementFilter {
 public:
  AsType(const CodecContext& context, const FilterTypes& types)
      : ElementFilter(context, types),
        encode_(types.decoded, types.encoded),
        decode_(types.encoded, types.decoded) {}

  Json configuration() const override {
    return Json::object({{"encode_dtype", data_type_to_json(types().encoded, 2)},
                         {"decode_dtype", data_type_to_json(types().decoded, 2)}});
  }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    encode_.apply(decoded, encoded);
  }
  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    decode_.apply(encoded, decoded);
  }

  std::optional<Tolerance> tolerance() const override {
    const auto& [decoded, encoded] = types();
    const bool is_same_kind =
        decoded.kind() == encoded.kind() && decoded.kind() != DataType::Kind::kNarrowFloat;
    if (decoded.kind() == DataType::Kind::kBool ||
        (is_same_kind && encoded.size() >= decoded.size())) {
      return {};
    }
    // A float loses its fraction.
    const bool truncates = is_integer(encoded) && !is_integer(decoded) && !is_time(decoded);
    return truncates ? Tolerance{.absolute = std::nextafter(1.0, 0.0)}
                     : Tolerance::of_rounding(encoded);
  }

  Conversion encode_;
  Conversion decode_;
};

}  // namespace

std::unique_ptr<Codec> make_astype(const CodecContext& context) {
  CodecSettings(context).require("encode_dtype");
  return std::make_unique<AsType>(
      context, FilterTypes::from_settings(context, "decode_dtype", "encode_dtype"));
}

}  // namespace blazarr
