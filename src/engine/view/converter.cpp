#include "engine/view/converter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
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

// What a marker becomes in a step without arithmetic. Returns nothing if the step masks it, or if
// it becomes another number, as NaN does among integers.
std::optional<std::string> marker_after(const ViewStep& step, std::string_view marker,
                                        const DataType& from) {
  const DataType& to = step.dtype();
  if (!is_real(from) || !is_real(to)) return std::nullopt;
  const Json number = element_as_number(marker, from);
  std::string converted = converted_by(step, marker);
  const bool is_kept = is_float(to) ? converted == cast_element(marker, from, to)
                                    : element_as_number(converted, to) == number;
  return is_kept ? std::optional(std::move(converted)) : std::nullopt;
}

std::string describe(const std::optional<Coefficient>& term) {
  return term ? fmt::format("{}{}", format_shape(term->shape), fmt::join(term->values, ",")) : "";
}

}  // namespace

Converter::Converter(const ArrayMetadata& metadata, const Json& attributes, const ViewCalls& calls)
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
    const auto& options = std::get<DecodeOptions>(call);
    const bool fill_masks = fill_can_mask_ && options.fill_value_masks.value_or(zarr_format_ == 2);
    packing_ = cf::packing_in(attributes);
    for (const Cast& cast : cf_casts(dtype_, cf::packing_in(attributes_),
                                     fill_masks ? fill_value_ : std::nullopt, options.masked)) {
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
  carry_markers(from, step);
  if (!fill_value_) return;
  fill_can_mask_ = fill_can_mask_ && marker_after(step, *fill_value_, from).has_value();
  fill_value_ = converted_by(step, *fill_value_);
}

// Markers go through the step as the values do, so that they still match.
void Converter::carry_markers(const DataType& from, const ViewStep& step) {
  if (from.kind() != dtype_.kind() || from.size() != dtype_.size())
    attributes_.erase(cf::kUnsigned);
  for (const std::string_view name : {cf::kFillValue, cf::kMissingValue}) {
    const Json* given = attributes_.find(name);
    if (given == nullptr) continue;
    Json::Array kept;
    for (const Json& marker :
         given->if_array() != nullptr ? *given->if_array() : Json::Array{*given}) {
      if (!is_real(from) || !is_real(dtype_)) break;
      const std::optional before = number_as_element(cf::unpack_double(marker), from);
      const std::optional after = before ? marker_after(step, *before, from) : std::nullopt;
      if (after) kept.push_back(element_as_number(*after, dtype_));
    }
    if (kept.empty()) {
      attributes_.erase(name);
    } else if (name == cf::kFillValue && zarr_format_ == 3 && is_float(dtype_)) {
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
