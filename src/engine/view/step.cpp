#include "engine/view/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/fill_value.h"
#include "kernel/piece.h"
#include "plan/broadcast.h"

namespace blazarr {
namespace {

void require_real(const DataType& type, std::string_view what) {
  if (is_real(type)) return;
  throw UnsupportedError(fmt::format("{} needs integers or floats, not {}", what, type.name()));
}

DataType work_type(const DataType& from, const DataType& to, const ConvertOptions& options) {
  if (std::max(from.size(), to.size()) > ViewStep::kMaxItemSize) {
    throw UnsupportedError("cannot convert " + from.name() + " to " + to.name());
  }
  if (!options.scale && !options.offset) {
    return is_float(from) && !options.masked.is_null() ? from : to;
  }
  if (from.kind() != DataType::Kind::kBool) require_real(from, "a scale or an offset");
  require_real(to, "a scale or an offset");
  const bool is_single = fits_float32(from) && is_float(to) && fits_float32(to);
  return is_single ? DataType::of<float>() : DataType::of<double>();
}

std::uint64_t bits_of(std::string_view element) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, element.data(), element.size());
  return bits;
}

std::uint64_t all_but_sign(const DataType& type) {
  return (std::uint64_t{1} << (8 * type.size() - 1)) - 1;
}

// Whether the sign is a bit of its own, so that zero and NaN have two each.
bool has_sign_bit(const DataType& type) {
  using enum NarrowFloat::Specials;
  const NarrowFloat* narrow = NarrowFloat::of(type);
  return is_float(type) && (!narrow || narrow->specials == kIeee || narrow->specials == kFinite);
}

BitRange bits_equal_to(std::string_view element, const DataType& type) {
  const std::uint64_t bits = bits_of(element);
  if (has_sign_bit(type) && (bits & all_but_sign(type)) == 0) return {.keep = all_but_sign(type)};
  return {.least = bits, .most = bits};
}

BitRange nan_bits_of(const DataType& type) {
  const std::uint64_t keep = has_sign_bit(type) ? all_but_sign(type) : UINT64_MAX;
  if (const std::optional infinity = number_as_element(INFINITY, type)) {
    return {.keep = keep, .least = bits_of(*infinity) + 1, .most = keep};
  }
  const std::uint64_t nan = NarrowFloat::of(type)->nan_bits();
  return {.keep = keep, .least = nan, .most = nan};
}

std::string required_element(const Json& number, const DataType& type, std::string_view name) {
  if (std::optional element = number_as_element(number, type)) return std::move(*element);
  throw ArgumentError(fmt::format("{} {} is not a value of {}", name, number.dump(), type.name()));
}

}  // namespace

std::string cast_element(std::string_view element, const DataType& from, const DataType& to) {
  std::string result(to.size(), '\0');
  Conversion(from, to).apply(bytes_of(element), reinterpret_cast<std::byte*>(result.data()));
  return result;
}

Json element_as_number(std::string_view element, const DataType& dtype) {
  if (!is_float(dtype)) return element_to_json(element, dtype);
  return load_le<double>(bytes_of(cast_element(element, dtype, DataType::of<double>())).data());
}

std::optional<std::string> number_as_element(const Json& number, const DataType& dtype) {
  const std::optional<double> value = number.to_double();
  if (!value) return std::nullopt;
  if (is_float(dtype)) {
    const FloatLimits limits = FloatLimits::of(dtype);
    if (std::isinf(*value) && !limits.has_infinity) return std::nullopt;
    const std::string element =
        cast_element(text_of(std::as_bytes(std::span(&*value, 1))), DataType::of<double>(), dtype);
    const double rounded = element_as_number(element, dtype).to_double().value();
    return std::isfinite(rounded) == std::isfinite(*value) ? std::optional(element) : std::nullopt;
  }
  try {
    return element_from_json(number, dtype);
  } catch (const MetadataError&) {
    return std::nullopt;
  }
}

ViewStep::ViewStep(const DataType& from, const DataType& to, const ConvertOptions& options,
                   DimsView shape)
    : from_(from),
      to_(to),
      work_(work_type(from, to, options)),
      to_work_(from, work_),
      from_work_(work_, to) {
  if (options.scale) add_term(Operation::kMultiply, *options.scale, "scale", shape);
  if (options.offset) add_term(Operation::kAdd, *options.offset, "offset", shape);
  const bool has_masked = !options.masked.is_null();
  if (options.mask.empty() && !has_masked) return;

  if (!options.mask.empty() || from.kind() != DataType::Kind::kBool) require_real(from, "masking");
  require_real(to, "masking");
  if (!has_masked && !is_float(to)) {
    throw ArgumentError(fmt::format("{} has no NaN, so a mask needs `masked`", to.name()));
  }
  replacement_ = required_element(has_masked ? options.masked : Json(NAN), to, "masked");
  for (const Json& marker : options.mask) {
    markers_.push_back(bits_equal_to(required_element(marker, from, "the mask"), from));
  }
  if (has_masked && (is_float(from) || !terms_.empty())) nan_ = nan_bits_of(work_);
}

void ViewStep::add_term(Operation operation, const Coefficient& given, std::string_view name,
                        DimsView shape) {
  const std::optional strides =
      given.shape.size() > shape.size()
          ? std::nullopt
          : broadcast_strides(given.shape, dense_strides(given.shape, 1), shape);
  if (!strides) {
    throw ArgumentError(fmt::format("{} has shape {}, which does not broadcast to {}", name,
                                    format_shape(given.shape), format_shape(shape)));
  }
  if (std::ssize(given.values) != product(given.shape)) {
    throw ArgumentError(fmt::format("{} has {} values for shape {}", name, given.values.size(),
                                    format_shape(given.shape)));
  }
  terms_.push_back({operation, given.values, Dims(*strides)});
}

bool ViewStep::is_uniform() const {
  return std::ranges::all_of(terms_, [](const Term& term) { return term.table.size() == 1; });
}

void ViewStep::apply(ByteSpan from, std::byte* to, ListEntries list_entries) const {
  const std::size_t count = from.size() / from_.size();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): written before it is read
  alignas(64) std::array<std::byte, kBlock * sizeof(double)> buffer;
  const bool works_in_place = !nan_ && (terms_.empty() || work_ == to_);
  const MutableByteSpan work(works_in_place ? to : buffer.data(), count * work_.size());
  to_work_.apply(from, work.data());
  for (const Term& term : terms_) apply_term(term, work, list_entries);
  if (!works_in_place) from_work_.apply(work, to);
  if (nan_) replace_where(work, work_.size(), *nan_, bytes_of(replacement_), to);
  for (const BitRange& marker : markers_) {
    replace_where(from, from_.size(), marker, bytes_of(replacement_), to);
  }
}

void ViewStep::apply_term(const Term& term, MutableByteSpan values,
                          ListEntries list_entries) const {
  if (term.table.size() == 1)
    return apply_operands(term.operation, values, work_.size(), term.table);
  const std::size_t count = values.size() / work_.size();
  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): written before they are read
  std::array<std::int64_t, kBlock> entries;
  std::array<double, kBlock> operands;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  list_entries(term.strides, std::span(entries).first(count));
  const bool has_one = std::equal(entries.data() + 1, entries.data() + count, entries.data());
  const std::span wanted = std::span(operands).first(has_one ? 1 : count);
  for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = term.table[entries[i]];
  apply_operands(term.operation, values, work_.size(), wanted);
}

}  // namespace blazarr
