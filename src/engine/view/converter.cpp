#include "engine/view/converter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/cf_attributes.h"

namespace blazarr {
namespace {

bool has_options(const ConvertOptions& options) {
  return options.scale || options.offset || !options.mask.empty() || !options.masked.is_null();
}

constexpr auto kNoEntries = [](DimsView /*strides*/, std::span<std::int64_t> /*entries*/) {};

std::string converted_by(const ViewStep& step, std::string_view element) {
  std::string converted(step.dtype().size(), '\0');
  step.apply(bytes_of(element), reinterpret_cast<std::byte*>(converted.data()), kNoEntries);
  return converted;
}

std::string describe(const std::optional<Coefficient>& term) {
  return term ? fmt::format("{}{}", format_shape(term->shape), fmt::join(term->values, ",")) : "";
}

}  // namespace

Converter::Converter(const ArrayMetadata& metadata, const Json& attributes, const ViewCalls& calls,
                     Markers markers)
    : zarr_format_(metadata.zarr_format),
      dtype_(metadata.dtype),
      stored_size_(metadata.dtype.size()),
      attributes_(attributes),
      fill_value_(metadata.fill_value),
      fill_can_mask_(metadata.fill_value.has_value()) {
  for (const auto& call : calls) {
    if (const Cast* cast = std::get_if<Cast>(&call)) {
      add(*cast, metadata.shape);
      continue;
    }
    if (has_lost_scale_) {
      throw UnsupportedError(fmt::format("{} does not survive a cast to {}: decode first",
                                         cf::kUnsigned, dtype_.name()));
    }
    const auto& options = std::get<DecodeOptions>(call);
    const bool fill_masks = fill_can_mask_ && options.fill_value_masks.value_or(zarr_format_ == 2);
    packing_ = cf::packing_in(attributes);
    for (const Cast& cast :
         cf_casts(dtype_, cf::packing_in(attributes_), fill_masks ? fill_value_ : std::nullopt,
                  options.masked, markers)) {
      add(cast, metadata.shape);
    }
    drop_packing();
  }
}

void Converter::add(const Cast& cast, DimsView shape) {
  if (!has_options(cast.options)) return add_step(cast, shape);
  add_step({dtype_.with_byte_order(std::endian::native)}, shape);
  add_step({cast.dtype.with_byte_order(std::endian::native), cast.options}, shape);
  add_step({cast.dtype}, shape);
}

void Converter::add_step(const Cast& cast, DimsView shape) {
  if (cast.dtype == dtype_ && !has_options(cast.options)) return;
  const ViewStep& step = steps_.emplace_back(dtype_, cast.dtype, cast.options, shape);
  casts_.push_back(cast);
  const DataType from = std::exchange(dtype_, cast.dtype);
  if (cast.options.scale || cast.options.offset) {
    fill_can_mask_ = false;
    drop_packing();
  }
  is_uniform_ = is_uniform_ && step.is_uniform();
  if (!is_uniform_) fill_value_.reset();
  const DataType meant = with_cf_sign(from, attributes_);
  carry_sign(from);
  carry_markers(from, meant);
  if (!fill_value_) return;
  fill_can_mask_ = fill_can_mask_ && marker_after(*fill_value_, from).has_value();
  fill_value_ = converted_by(step, *fill_value_);
}

// A cast takes the values with their stored sign, and `_Unsigned` cannot describe another type.
void Converter::carry_sign(const DataType& from) {
  const auto is_result = [&](const DataType& type) {
    return type.kind() == dtype_.kind() && type.size() == dtype_.size();
  };
  if (is_result(from)) return;
  const DataType meant = with_cf_sign(from, attributes_);
  attributes_.erase(cf::kUnsigned);
  if (meant == from || is_result(meant)) return;
  for (const std::string_view name : {cf::kScale, cf::kOffset}) {
    has_lost_scale_ = has_lost_scale_ || attributes_.find(name) != nullptr;
    attributes_.erase(name);
  }
}

// What a marker becomes in the last step, which has no arithmetic. Returns nothing if the step
// masks it, or if it becomes what other values do too, as NaN does among integers.
std::optional<std::string> Converter::marker_after(std::string_view marker,
                                                   const DataType& from) const {
  if (!is_real(from) || !is_real(dtype_)) return std::nullopt;
  std::string converted = converted_by(steps_.back(), marker);
  if (converted == number_as_element(casts_.back().options.masked, dtype_)) return std::nullopt;
  const bool keeps_all_apart = is_integer(from) && dtype_.size() >= from.size();
  const bool is_kept =
      is_float(dtype_) || keeps_all_apart
          ? converted == cast_element(marker, from, dtype_)
          : element_as_number(converted, dtype_) == element_as_number(marker, from);
  return is_kept ? std::optional(std::move(converted)) : std::nullopt;
}

// Markers go through the last step as the values do, so that they still match. Under `_Unsigned`,
// `missing_value` is a number of the type that is `meant`, and `_FillValue` one of either.
void Converter::carry_markers(const DataType& from, const DataType& meant) {
  for (const std::string_view name : {cf::kFillValue, cf::kMissingValue}) {
    const Json* given = attributes_.find(name);
    if (given == nullptr) continue;
    const bool is_fill = name == cf::kFillValue;
    Json::Array kept;
    for (const Json& marker :
         given->if_array() != nullptr ? *given->if_array() : Json::Array{*given}) {
      if (!is_real(from) || !is_real(dtype_)) break;
      std::optional before = number_as_element(cf::unpack_double(marker), meant);
      if (!before && is_fill) before = number_as_element(marker, from);
      if (const std::optional after = before ? marker_after(*before, from) : std::nullopt) {
        kept.push_back(
            element_as_number(*after, is_fill ? dtype_ : with_cf_sign(dtype_, attributes_)));
      }
    }
    if (kept.empty()) {
      attributes_.erase(name);
    } else if (is_fill && zarr_format_ == 3 && is_float(dtype_)) {
      attributes_.set(name, cf::pack_double(kept[0]));
    } else {
      attributes_.set(name, kept.size() == 1 ? kept[0] : Json::array(kept));
    }
  }
}

// Whoever gets the view's values must not unpack them a second time.
void Converter::drop_packing() {
  for (const std::string_view name : cf::kAll) attributes_.erase(name);
}

std::string Converter::description() const {
  std::string text;
  for (const auto& [dtype, options] : casts_) {
    text += fmt::format("{} *{} +{} {} {};", dtype.name(), describe(options.scale),
                        describe(options.offset), Json::array(options.mask).dump(),
                        options.masked.dump());
  }
  return text;
}

void Converter::apply(ByteSpan stored, std::byte* to) const { apply(stored, to, kNoEntries); }

void Converter::apply(ByteSpan stored, std::byte* to, ListEntries list_entries) const {
  const std::size_t count = stored.size() / stored_size_;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): written before they are read
  alignas(64) std::array<std::array<std::byte, ViewStep::kBlock * ViewStep::kMaxItemSize>, 2>
      between;
  ByteSpan values = stored;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    std::byte* const next = i + 1 == steps_.size() ? to : between[i % 2].data();
    steps_[i].apply(values, next, list_entries);
    values = {next, count * steps_[i].dtype().size()};
  }
}

}  // namespace blazarr
