// `numcodecs.astype`: a NumPy cast each way.
#include "codec/filters/builtin.h"
#include "codec/filters/element_filter.h"
#include "codec/settings.h"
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
    return Json::object({{"encode_dtype", numpy_type_setting(types().encoded)},
                         {"decode_dtype", numpy_type_setting(types().decoded)}});
  }

 private:
  void encode_elements(ByteSpan decoded, std::byte* encoded) const override {
    encode_.apply(decoded, encoded);
  }
  void decode_elements(ByteSpan encoded, std::byte* decoded) const override {
    decode_.apply(encoded, decoded);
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
