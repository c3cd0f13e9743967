#include "format/dialects.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "format/codec_spec.h"
#include "format/json_fields.h"
#include "format/netcdf.h"

namespace blazarr {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) {
  return std::ranges::find(words, word) != words.end();
}

// Returns an empty string if the value is not a string.
std::string lower_text(const Json& value) {
  return value.if_string() != nullptr ? lower_case(*value.if_string()) : "";
}

// Applies `change` to the member, if there is one.
void respell(Json& object, std::string_view field, void (*change)(Json&)) {
  if (Json* value = object.find(field)) change(*value);
}

// R and MATLAB have no scalars, so their JSON confuses one with a list of one, in both directions.
void to_scalar(Json& value) { value = Json(unboxed(value)); }

void to_list(Json& value) {
  if (!value.is_null() && value.if_array() == nullptr) value = Json::array({value});
}

// They also write an empty list or object for null.
void to_null_if_empty(Json& value) {
  if (value == Json::array() || value == Json::object()) value = Json();
}

void to_number(Json& value) { value = unquoted(unboxed(value)); }

void to_numbers(Json& value) {
  to_list(value);
  if (Json::Array* items = value.if_array()) std::ranges::for_each(*items, to_number);
}

void to_setting_number(Json& value) {
  to_number(value);
  if (const bool* flag = value.if_bool()) value = *flag ? 1 : 0;
}

// The words are those that GDAL accepts.
void to_flag(Json& value) {
  to_number(value);
  const std::string word = lower_text(value);
  if (value == Json(1) || is_among(word, {"true", "yes", "on"})) value = true;
  if (value == Json(0) || is_among(word, {"false", "no", "off"})) value = false;
}

void to_lower_word(Json& value) {
  to_scalar(value);
  if (value.if_string() != nullptr) value = lower_text(value);
}

void standardize_blosc(Json& settings, bool takes_words) {
  // For each shuffle's number: its name in format 3, its name in GDAL, and its spelling as a flag.
  constexpr std::array<std::array<std::string_view, 3>, 3> kShuffles = {
      {{"noshuffle", "none", "false"}, {"shuffle", "byte", "true"}, {"bitshuffle", "bit", "bit"}}};
  settings.erase("nthreads");
  settings.erase("num_threads");
  Json* shuffle = settings.find("shuffle");
  for (std::size_t number = 0; shuffle != nullptr && number < kShuffles.size(); ++number) {
    const auto& words = kShuffles.at(number);
    if (*shuffle == Json(number) || std::ranges::count(words, lower_text(*shuffle)) > 0) {
      *shuffle = takes_words ? Json(words[0]) : Json(number);
    }
  }
}

// numcodecs refuses GDAL's `delta` and R's `level`. Decoding needs neither, since an xz stream
// records its own filters.
void standardize_lzma(Json& settings) {
  settings.erase("delta");
  const Json* level = settings.find("level");
  if (level != nullptr && settings.find("preset") == nullptr) settings.set("preset", *level);
  settings.erase("level");
}

// netCDF prints a negative level as an unsigned integer.
void to_signed_level(Json& level) {
  const std::int64_t number = level.to_int().value_or(0);
  if (number > INT32_MAX && number <= UINT32_MAX) level = static_cast<std::int32_t>(number);
}

void to_v3_codecs(Json& codecs);

bool is_known_codec(std::string_view name) {
  return is_among(name, {"blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd"}) ||
         is_among(name, {"adler32", "crc32", "crc32c", "jenkins_lookup3"}) ||
         is_among(name, {"astype", "bitround", "delta", "fixedscaleoffset", "quantize"}) ||
         is_among(name, {"bytes", "endian", "sharding_indexed", "shuffle", "transpose"});
}

// The settings of an unknown codec may mean anything, so they stay as they are.
void standardize_settings(std::string_view name, Json& settings) {
  const bool is_numcodecs = name.starts_with(kNumcodecsPrefix);
  if (is_numcodecs) name.remove_prefix(kNumcodecsPrefix.size());
  if (!is_known_codec(name) || settings.if_object() == nullptr) return;
  for (auto& [setting, value] : *settings.if_object()) {
    if (is_among(setting, {"acceleration", "blocksize", "check", "clevel", "digits", "elementsize",
                           "format", "initval", "keepbits", "level", "offset", "preset", "scale",
                           "shuffle", "typesize"})) {
      to_setting_number(value);
    }
    if (is_among(setting, {"cname", "endian", "index_location", "location"})) to_lower_word(value);
    if (is_among(setting, {"astype", "decode_dtype", "dtype", "encode_dtype"})) to_scalar(value);
    if (is_among(setting, {"codecs", "index_codecs"})) to_v3_codecs(value);
    if (setting == "checksum") to_flag(value);
    if (setting == "chunk_shape") to_numbers(value);
    if (setting == "order" && !is_among(lower_text(value), {"c", "f"})) to_numbers(value);
  }
  if (name == "blosc") standardize_blosc(settings, !is_numcodecs);
  if (name == "lzma") standardize_lzma(settings);
  if (name == "zstd") respell(settings, "level", to_signed_level);
}

// Returns the extension's settings, or null if it lacks a name or settings.
Json* standardize_extension(Json& extension) {
  respell(extension, "name", to_scalar);
  const Json* name = extension.find("name");
  Json* settings = extension.find("configuration");
  if (name == nullptr || name->if_string() == nullptr || settings == nullptr) return nullptr;
  if (*settings == Json::array()) *settings = Json::object();
  return settings;
}

void to_v3_codecs(Json& codecs) {
  to_list(codecs);
  if (codecs.if_array() == nullptr) return;
  for (Json& codec : *codecs.if_array()) {
    if (Json* settings = standardize_extension(codec)) {
      standardize_settings(*codec.find("name")->if_string(), *settings);
    }
  }
}

void standardize_v3(Json& document) {
  respell(document, "data_type", to_scalar);
  respell(document, "dimension_names", to_list);
  respell(document, "codecs", to_v3_codecs);
  respell(document, "chunk_grid", [](Json& grid) {
    if (Json* settings = standardize_extension(grid)) respell(*settings, "chunk_shape", to_numbers);
  });
  respell(document, "chunk_key_encoding", [](Json& keys) {
    if (Json* settings = standardize_extension(keys)) respell(*settings, "separator", to_scalar);
  });
}

void to_v2_codec(Json& codec) {
  respell(codec, "id", to_scalar);
  const Json* id = codec.find("id");
  if (id == nullptr || id->if_string() == nullptr) return;
  standardize_settings(std::string(kNumcodecsPrefix) + *id->if_string(), codec);
}

void to_v2_compressor(Json& compressor) {
  to_null_if_empty(compressor);
  to_scalar(compressor);
  to_v2_codec(compressor);
  // n5-zarr and z5 write "raw" for no compressor.
  const Json* id = compressor.find(compressor.find("id") != nullptr ? "id" : "type");
  if (id != nullptr && *id == Json("raw")) compressor = Json();
}

void to_v2_filters(Json& filters) {
  if (filters == Json::object()) filters = Json();
  to_list(filters);
  if (Json::Array* items = filters.if_array()) std::ranges::for_each(*items, to_v2_codec);
}

void standardize_v2(Json& document, bool has_netcdf_attribute) {
  translate_netcdf(document, has_netcdf_attribute);
  respell(document, "chunks", to_numbers);
  respell(document, "order", to_scalar);
  respell(document, "dimension_separator", to_scalar);
  respell(document, "compressor", to_v2_compressor);
  respell(document, "filters", to_v2_filters);
  Json* dtype = document.find("dtype");
  if (dtype == nullptr) return;
  // A list of one field is a record type.
  if (unboxed(*dtype).if_string() != nullptr) to_scalar(*dtype);
  if (*dtype != Json("|O")) respell(document, "fill_value", to_null_if_empty);
}

}  // namespace

void standardize(Json& document, int zarr_format, bool has_netcdf_attribute) {
  respell(document, "zarr_format", to_number);
  respell(document, "shape", to_numbers);
  zarr_format == 2 ? standardize_v2(document, has_netcdf_attribute) : standardize_v3(document);
}

}  // namespace blazarr
