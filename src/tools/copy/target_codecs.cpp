// Translates an array's codecs to the options of a new array in either format.
#include <algorithm>

#include "codec/registry.h"
#include "format/object_type.h"
#include "tools/copy/target_metadata.h"

namespace blazarr {
namespace {

using Codecs = std::vector<CodecSpec>;

CodecKind kind_of(const CodecSpec& codec) {
  const std::optional<CodecDefinition> definition = find_codec(codec.name);
  return definition ? definition->kind : CodecKind::kBytesToBytes;
}

bool is_named(const CodecSpec& codec, std::string_view name) {
  return codec.name == name ||
         (codec.name.starts_with(kNumcodecsPrefix) &&
          std::string_view(codec.name).substr(kNumcodecsPrefix.size()) == name);
}

// Replaces a list that has a sharding codec with the codecs inside it, and returns whether it did.
// The engine sees such a shard as a plain chunk, and its settings fit only one chunk shape.
bool unwrap_shards(Codecs& codecs) {
  for (bool found = false;; found = true) {
    const auto shard = std::ranges::find(codecs, kShardingCodec, &CodecSpec::name);
    if (shard == codecs.end()) return found;
    const Json* inner = shard->configuration.find("codecs");
    codecs = parse_codec_list(inner != nullptr ? *inner : Json(), "codecs");
  }
}

// A shuffle of single bytes does nothing. It is dropped, because netCDF would shuffle all the same.
bool is_no_op_shuffle(const CodecSpec& codec) {
  const Json* size = codec.configuration.find("elementsize");
  return is_named(codec, "shuffle") && size != nullptr && size->to_int().value_or(2) <= 1;
}

// A setting that is left out may mean another thing in a new array, or in the other format.
void make_defaults_explicit(CodecSpec& codec, const ArrayMetadata& source, int zarr_format) {
  Json& settings = codec.configuration;
  if (is_named(codec, "zstd") && zarr_format == 3 && settings.find("checksum") == nullptr) {
    settings.set("checksum", false);
  }
  if (is_named(codec, "shuffle") && source.zarr_format != zarr_format &&
      settings.find("elementsize") == nullptr) {
    settings.set("elementsize", source.zarr_format == 2 ? 4 : source.dtype.size());
  }
}

class EncodingTranslator {
 public:
  EncodingTranslator(const StoredArray& source, int zarr_format, ArrayOptions& target)
      : array_(source),
        source_(source.metadata()),
        format_(zarr_format),
        target_(target),
        codecs_(chunk_codecs(source_)) {}

  bool run() {
    same_bytes_ = !unwrap_shards(codecs_);
    std::erase_if(codecs_, is_no_op_shuffle);
    for (CodecSpec& codec : codecs_) make_defaults_explicit(codec, source_, format_);
    target_.dtype = source_.dtype;
    if (source_.dtype.kind() == DataType::Kind::kObject) take_object_codec();
    take_compressors();
    if (source_.zarr_format == 2 || format_ == 2) take_order();
    if (source_.zarr_format == 3) take_v3_serializer();
    if (source_.zarr_format == 2 && format_ == 3) choose_v3_serializer();
    for (const CodecSpec& codec : codecs_) {
      target_.filters.push_back(codec_json(codec));
      // In format 2 a filter's types say the order of its bytes, and in format 3 the serializer.
      const bool big = big_endian_ || codec.configuration.dump().find('>') != std::string::npos;
      same_bytes_ &= format_ == source_.zarr_format || !big;
    }
    return same_bytes_;
  }

 private:
  Json codec_json(const CodecSpec& codec) const {
    if (source_.zarr_format == 2) return v2_codec_to_json(codec);
    return codec_list_to_json({codec}).if_array()->front();
  }

  // The data type carries this codec. Format 3 has no objects, but can hold labels as strings.
  void take_object_codec() {
    codecs_.erase(std::ranges::find_if(
        codecs_, [](const CodecSpec& codec) { return find_object_codec(codec).has_value(); }));
    if (format_ == 2 || object_codec_of(source_.dtype) != ObjectCodec::kCategorize) return;
    target_.dtype = DataType::parse("string");
    same_bytes_ = false;
  }

  void take_compressors() {
    std::vector<Json>& compressors = target_.compressors.emplace();
    for (; !codecs_.empty() && kind_of(codecs_.back()) == CodecKind::kBytesToBytes;
         codecs_.pop_back()) {
      compressors.insert(compressors.begin(), codec_json(codecs_.back()));
    }
  }

  // Format 2 has C and Fortran order, and no other.
  void take_order() {
    const std::vector<std::size_t>& order = array_.chain().axis_order();
    const auto is_transpose = [](const CodecSpec& codec) { return codec.name == "transpose"; };
    codecs_.erase(codecs_.begin(), std::ranges::find_if_not(codecs_, is_transpose));
    target_.fortran_order = order.size() > 1 && std::ranges::is_sorted(order, std::greater());
    same_bytes_ &= std::erase_if(codecs_, is_transpose) == 0 &&
                   (target_.fortran_order || std::ranges::is_sorted(order));
  }

  void take_v3_serializer() {
    const CodecSpec serializer = codecs_.back();
    if (format_ == 3) {
      target_.serializer = codec_json(serializer);
    } else if (serializer.name == "bytes") {
      const Json* endian = serializer.configuration.find("endian");
      big_endian_ = endian != nullptr && *endian == Json("big");
      // Filters name the native type.
      if (big_endian_ && codecs_.size() == 1) {
        target_.dtype = source_.dtype.with_byte_order(std::endian::big);
      }
    } else {
      return;  // Format 2 lists any other serializer among the filters.
    }
    codecs_.pop_back();
  }

  void choose_v3_serializer() {
    big_endian_ = target_.dtype != target_.dtype.with_byte_order(std::endian::native);
    target_.dtype = target_.dtype.with_byte_order(std::endian::native);
    if (!codecs_.empty() && kind_of(codecs_.back()) == CodecKind::kArrayToBytes) {
      target_.serializer = codec_json(codecs_.back());
      same_bytes_ &= !big_endian_;
      codecs_.pop_back();
    } else if (big_endian_) {
      target_.serializer =
          Json::object({{"name", "bytes"}, {"configuration", Json::object({{"endian", "big"}})}});
      same_bytes_ &= source_.dtype == source_.dtype.with_byte_order(std::endian::big);
    }
  }

  const StoredArray& array_;
  const ArrayMetadata& source_;
  int format_;
  ArrayOptions& target_;
  // The source's codecs that have not been translated yet.
  Codecs codecs_;
  bool same_bytes_ = true;
  bool big_endian_ = false;
};

}  // namespace

bool translate_encoding(const StoredArray& source, int zarr_format, ArrayOptions& target) {
  return EncodingTranslator(source, zarr_format, target).run();
}

bool may_change_values(const StoredArray& array) {
  if (array.metadata().dtype.has_variable_size()) return false;
  Codecs codecs = chunk_codecs(array.metadata());
  unwrap_shards(codecs);
  return std::ranges::any_of(codecs, [](const CodecSpec& codec) {
    return kind_of(codec) != CodecKind::kBytesToBytes && codec.name != "bytes" &&
           codec.name != "transpose";
  });
}

std::vector<CodecSpec> chunk_codecs(const ArrayMetadata& metadata) {
  const Codecs& codecs = metadata.codecs;
  if (codecs.size() != 1 || codecs[0].name != kShardingCodec) return codecs;
  return Sharding::parse(codecs[0].configuration, metadata.grid).codecs;
}

}  // namespace blazarr
