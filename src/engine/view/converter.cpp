#include "engine/view/converter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/bytes.h"
#include "base/text.h"
#include "format/cf_attributes.h"

namespace blazarr {
namespace {

bool has_options(const ConvertOptions& options) {
  return options.scale || options.offset || !options.mask.empty() || !options.masked.is_null();
}

constexpr auto kNoEntries = [](DimsView /*strides*/, std::span<std::int64_t> /*entries*/) {};

std::string describe(const std::optional<Coefficient>& term) {
  return term ? fmt::format("{}{}", format_shape(term->shape), fmt::join(term->values, ",")) : "";
}

}  // namespace

Converter::Converter(const ArrayMetadata& metadata, const Json& attributes, const ViewCalls& calls)
    : dtype_(metadata.dtype),
      stored_size_(metadata.dtype.size()),
      attributes_(attributes),
      fill_value_(metadata.fill_value) {
  for (const auto& call : calls) {
    if (const Cast* cast = std::get_if<Cast>(&call)) {
      add(*cast, metadata.shape);
      continue;
    }
    const auto& options = std::get<DecodeOptions>(call);
    // Once values have been scaled or masked, the fill value is no marker any more.
    const bool fill_masks =
        !changes_meaning_ && options.fill_value_masks.value_or(metadata.zarr_format == 2);
    if (!changes_meaning_) packing_ = cf::packing_in(attributes);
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
  changes_meaning_ = true;
  drop_packing();
}

void Converter::add_step(const Cast& cast, DimsView shape) {
  if (cast.dtype == dtype_ && !has_options(cast.options)) return;
  const ViewStep& step = steps_.emplace_back(dtype_, cast.dtype, cast.options, shape);
  casts_.push_back(cast);
  dtype_ = cast.dtype;
  is_uniform_ = is_uniform_ && step.is_uniform();
  if (!is_uniform_) fill_value_.reset();
  if (!fill_value_) return;
  std::string converted(dtype_.size(), '\0');
  step.apply(bytes_of(*fill_value_), reinterpret_cast<std::byte*>(converted.data()), kNoEntries);
  fill_value_ = std::move(converted);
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
