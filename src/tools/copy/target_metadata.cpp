#include "tools/copy/target_metadata.h"

#include <algorithm>

#include "format/array_document.h"
#include "format/dialects.h"
#include "format/fill_value.h"
#include "format/object_type.h"
#include "node/create/create_node.h"
#include "node/create/new_array.h"

namespace blazarr {
namespace {

std::optional<Json> document_if_valid(const ArrayOptions& options, int zarr_format) {
  try {
    return new_array_document(options, zarr_format);
  } catch (const MetadataError&) {
    return {};
  } catch (const UnsupportedError&) {
    return {};
  }
}

bool has_same_grid(const ChunkGrid& a, const ChunkGrid& b, const ArrayOptions& target) {
  return !target.chunk_grid.is_null() ||
         (is_regular(a) && is_regular(b) && max_edges(a) == max_edges(b));
}

Json codecs_in(const Json& document, int zarr_format) {
  return codec_list_to_json(chunk_codecs(parse_array_metadata(document, zarr_format)));
}

// Elements of variable size are moved as they are, and a filter can change what they mean.
void check_same_elements(const DataType& from, const DataType& to) {
  const auto is_text = [](const DataType& type) {
    return type.kind() == DataType::Kind::kString ||
           object_codec_of(type) == ObjectCodec::kCategorize;
  };
  const std::optional<ObjectCodec> codec = object_codec_of(from);
  const bool is_same =
      codec == object_codec_of(to) &&
      (codec != ObjectCodec::kArray || array_item_type(from) == array_item_type(to));
  if (is_same || (is_text(from) && is_text(to))) return;
  throw UnsupportedError("a copy cannot turn " + from.name() + " into " + to.name());
}

class TargetMetadataBuilder {
 public:
  TargetMetadataBuilder(const SourceArray& source, const CopyOptions& options, int zarr_format)
      : source_(source),
        metadata_(source.array.metadata()),
        options_(options),
        format_(zarr_format),
        target_{.shape = metadata_.shape, .attributes = source.documents.attributes()} {}

  TargetMetadata from_foreign() {
    CopyOptions options = options_;
    if (!options.chunks) options.chunks.emplace();
    choose_grid(source_, options, format_, target_);
    target_.dtype = metadata_.dtype.with_byte_order(std::endian::native);
    apply_codec_options();
    return {.documents = node(new_array_document(target_, format_))};
  }

  TargetMetadata from_view(const Converter& view) {
    choose_grid(source_, options_, format_, target_);
    target_.dtype = view.dtype().with_byte_order(std::endian::native);
    target_.attributes = view.attributes();
    ArrayMetadata seen = metadata_;
    seen.dtype = view.dtype();
    seen.fill_value = view.fill_value();
    if (seen.fill_value)
      target_.fill_value = element_to_json(*seen.fill_value, seen.dtype, format_);
    // xarray masks by the fill value of format 2, so there it must not be a value like any other.
    if (!view.fill_can_mask() && target_.fill_value != Json("NaN")) {
      seen.fill_value.reset();
      if (format_ == 2) target_.fill_value = Json();
    }
    if (format_ == metadata_.zarr_format) {
      target_.dimension_names = metadata_.dimension_names;
    } else if (source_.dimensions) {
      translate_for_xarray(seen, *source_.dimensions, target_);
    }
    apply_codec_options();
    return {.documents = new_node(format_, NodeKind::kArray, new_array_document(target_, format_),
                                  target_.attributes)};
  }

  TargetMetadata from_zarr() {
    choose_grid(source_, options_, format_, target_);
    if (changes_nothing()) {
      return {.documents = standard_documents(),
              .same_chunks = true,
              .same_objects = true,
              .kept_filters = true};
    }
    take_metadata();
    const bool same_encoding = translate_encoding(source_.array, format_, target_);
    const std::optional<Json> kept = document_if_valid(target_, format_);
    if (!kept) drop_codecs_that_do_not_fit();
    apply_codec_options();
    const Json document = new_array_document(target_, format_);

    const Layout& from = source_.array.layout();
    const StoredArray made(nullptr, "", parse_array_metadata(document, format_));
    check_same_elements(metadata_.dtype, made.metadata().dtype);
    TargetMetadata target_metadata = {.documents = node(document),
                                      .kept_filters = !options_.filters};
    target_metadata.same_chunks = same_encoding && kept && !may_add_checksums() &&
                                  codecs_in(*kept, format_) == codecs_in(document, format_) &&
                                  has_same_grid(from.chunks, made.layout().chunks, target_);
    target_metadata.same_objects =
        target_metadata.same_chunks && !source_.array.is_sharded() && !made.is_sharded();
    return target_metadata;
  }

 private:
  bool changes_nothing() const {
    if (format_ != metadata_.zarr_format || options_.filters || options_.compressors) return false;
    if (!target_.chunk_grid.is_null()) return true;
    const Layout& layout = source_.array.layout();
    return is_regular(layout.objects) && target_.chunks == max_edges(layout.chunks) &&
           target_.shards.has_value() == source_.array.is_sharded() &&
           (!target_.shards || target_.shards == max_edges(layout.objects));
  }

  // Null stays null only in format 2, which allows it.
  Json fill_value() const {
    if (!metadata_.fill_value && format_ == 2) return {};
    return element_to_json(source_.array.chain().decoded_format().fill_value, metadata_.dtype,
                           format_);
  }

  // The source's documents in the standard spelling, so that all readers agree on the copy.
  NodeDocuments standard_documents() const {
    NodeDocuments documents = source_.documents;
    Json& document = documents.document;
    standardize(document, format_, metadata_.has_netcdf_attribute);
    // Empty text is the one fill value of strings on which netCDF and the others agree.
    const Json* stored = document.find("fill_value");
    if (stored == nullptr || (*stored != Json("") && *stored != fill_value())) {
      document.set("fill_value", fill_value());
    }
    return documents;
  }

  void take_metadata() {
    target_.fill_value = fill_value();
    if (format_ != metadata_.zarr_format) {
      if (source_.dimensions) translate_for_xarray(metadata_, *source_.dimensions, target_);
      return;
    }
    target_.chunk_key_encoding = key_encoding_to_json(metadata_.keys);
    target_.dimension_names = metadata_.dimension_names;
    if (const auto& sharding = source_.array.sharding())
      target_.index_first = sharding->index_first;
  }

  // Values survive a change of codecs, so those that the new format or shape forbids can go.
  void drop_codecs_that_do_not_fit() {
    target_.filters.clear();
    target_.serializer = {};
    if (!document_if_valid(target_, format_)) target_.compressors.reset();
  }

  void apply_codec_options() {
    if (options_.filters) {
      target_.filters = *options_.filters;
      target_.serializer = {};
    }
    if (options_.compressors) target_.compressors = options_.compressors;
  }

  // Format 2 does not say whether zstd has checksums, so asking for zstd there always encodes.
  bool may_add_checksums() const {
    return format_ == 2 && options_.compressors &&
           std::ranges::any_of(*options_.compressors, [&](const Json& codec) {
             return translate_codec(codec, 2, metadata_.dtype).name == "numcodecs.zstd";
           });
  }

  // Fields that this library does not interpret are kept, unless the format changes.
  NodeDocuments node(const Json& document) const {
    Json merged = format_ == metadata_.zarr_format ? source_.documents.document : Json::object();
    for (const auto& [name, value] : *document.if_object()) merged.set(name, value);
    return new_node(format_, NodeKind::kArray, std::move(merged), target_.attributes);
  }

  const SourceArray& source_;
  const ArrayMetadata& metadata_;
  const CopyOptions& options_;
  int format_;
  ArrayOptions target_;
};

}  // namespace

TargetMetadata make_target_metadata(const SourceArray& source, const CopyOptions& options,
                                    int zarr_format, bool foreign) {
  TargetMetadataBuilder builder(source, options, zarr_format);
  if (const Converter* view = source.array.converter()) return builder.from_view(*view);
  return foreign ? builder.from_foreign() : builder.from_zarr();
}

}  // namespace blazarr
