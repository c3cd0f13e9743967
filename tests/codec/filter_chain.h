// A filter, run through a chain as an array of one axis would run it.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "codec/chain.h"

namespace blazarr {

template <class T>
std::string elements(const std::vector<T>& values) {
  return std::string(text_of(std::as_bytes(std::span(values))));
}

struct FilterSetup {
  std::string_view dtype;
  std::int64_t count = 1;
  // The fill value is zero by default.
  std::string fill = {};
  int zarr_format = 3;
  bool creating = true;
};

class FilterChain {
 public:
  FilterChain(const std::string& name, std::string_view settings, const FilterSetup& setup)
      : chain_(specs(name, settings, setup), format(setup),
               {.zarr_format = setup.zarr_format, .creating = setup.creating}) {}

  Json configuration() const { return chain_.specs().front().configuration; }

  std::string encode(std::string_view decoded) {
    return std::string(text_of(chain_.encode(misaligned(decoded), scratch_)));
  }

  std::string decode(std::string_view encoded) {
    return decode(encoded, {.offset = 0, .size = chain_.decoded_format().max_size});
  }

  std::string decode(std::string_view encoded, ByteRange wanted) {
    MemoryInput input(misaligned(encoded));
    return std::string(text_of(chain_.decode(input, wanted, nullptr, scratch_)));
  }

 private:
  static std::vector<CodecSpec> specs(const std::string& name, std::string_view settings,
                                      const FilterSetup& setup) {
    std::vector<CodecSpec> list = {{name, Json::parse(settings)}};
    if (setup.zarr_format == 3 && !name.starts_with("vlen")) {
      list.push_back({"bytes", Json::object({{"endian", "little"}})});
    }
    return list;
  }

  static ChunkFormat format(const FilterSetup& setup) {
    const DataType dtype = DataType::parse(setup.dtype);
    std::string fill = setup.fill;
    if (!dtype.has_variable_size()) fill.resize(dtype.size());
    return ChunkFormat::array(dtype, {setup.count}, fill);
  }

  ByteSpan misaligned(std::string_view bytes) {
    input_.assign(1, '\0').append(bytes);
    return bytes_of(input_).subspan(1);
  }

  CodecChain chain_;
  ChainScratch scratch_;
  std::string input_;
};

}  // namespace blazarr
