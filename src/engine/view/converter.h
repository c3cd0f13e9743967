// What a view does to an array's values, on their way from a decoded chunk to the output.
#pragma once

#include <variant>

#include "engine/view/cf_decoding.h"
#include "engine/view/step.h"
#include "format/array_metadata.h"

namespace blazarr {

// The calls of `astype` and `decoded` that made a view, in order.
using ViewCalls = std::vector<std::variant<Cast, DecodeOptions>>;

// Immutable, and so thread-safe.
class Converter {
 public:
  // Throws `UnsupportedError`, `ArgumentError` or `MetadataError`.
  Converter(const ArrayMetadata& metadata, const Json& attributes, const ViewCalls& calls,
            Markers markers = Markers::kAsXarray);

  const DataType& dtype() const { return dtype_; }
  std::size_t stored_size() const { return stored_size_; }
  // Whether the values come out as they are stored. Then `apply` must not be called.
  bool changes_nothing() const { return steps_.empty(); }
  // Whether the fill value may still stand for no value, as it does for xarray in format 2.
  bool fill_can_mask() const { return fill_can_mask_; }
  // Whether a result depends on the value alone, and not on its place.
  bool is_uniform() const { return is_uniform_; }

  // The view's attributes, and its fill value if all absent elements read the same.
  const Json& attributes() const { return attributes_; }
  const std::optional<std::string>& fill_value() const { return fill_value_; }
  // The stored CF attributes that the values depend on, if they depend on them.
  const std::optional<Json>& packing() const { return packing_; }
  // Converters with the same description give the same values.
  std::string description() const;

  // Converts at most `ViewStep::kBlock` elements. The first form is for a uniform converter.
  void apply(ByteSpan stored, std::byte* to) const;
  void apply(ByteSpan stored, std::byte* to, ListEntries list_entries) const;

 private:
  void add(const Cast& cast, DimsView shape);
  void add_step(const Cast& cast, DimsView shape);
  void carry_sign(const DataType& from);
  void carry_markers(const DataType& from, const DataType& meant);
  std::optional<std::string> marker_after(std::string_view marker, const DataType& from) const;
  void drop_packing();

  int zarr_format_;
  DataType dtype_;
  std::size_t stored_size_;
  Json attributes_;
  std::optional<std::string> fill_value_;
  std::optional<Json> packing_;
  // `steps_[i]` carries out `casts_[i]`.
  std::vector<Cast> casts_;
  std::vector<ViewStep> steps_;
  bool fill_can_mask_;
  bool is_uniform_ = true;
  // Whether a cast has left values that their scale and offset no longer fit.
  bool has_lost_scale_ = false;
};

}  // namespace blazarr
