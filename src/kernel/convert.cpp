#include "kernel/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <limits>
#include <utility>

#include "base/bytes.h"
#include "blazarr/errors.h"

namespace blazarr {
namespace {

using Kind = DataType::Kind;
using Complex = std::complex<double>;

// A stored boolean. Any byte but 0 is true, and `bool` could not hold such a byte.
enum class Bool : std::uint8_t {};

// The bits of a `NarrowFloat`.
template <class Bits>
struct Narrow {
  Bits bits;
};

template <class T>
constexpr bool kIsNarrow = requires(T value) { value.bits; };
template <class T>
constexpr bool kIsComplex = requires(T value) { value.imag(); };

// Like x86-64, gives the least integer for a value that does not fit.
template <std::signed_integral Int>
Int truncate_or_least(double value) {
  constexpr auto kLeast = static_cast<double>(std::numeric_limits<Int>::min());
  return static_cast<Int>(value > kLeast && value < -kLeast ? value : kLeast);
}

template <std::integral Int>
Int truncate(double value) {
  constexpr double kHalfRange = 0x1p63;
  if constexpr (std::is_same_v<Int, std::uint64_t>) {
    if (value >= kHalfRange) return value < 2 * kHalfRange ? static_cast<Int>(value) : 0;
  }
  constexpr bool kFitsInt32 = std::numeric_limits<Int>::digits < 32;
  using Signed = std::conditional_t<kFitsInt32, std::int32_t, std::int64_t>;
  return static_cast<Int>(truncate_or_least<Signed>(value));
}

template <class To, class From>
To cast(From value, const NarrowFloat* narrow) {
  if constexpr (kIsNarrow<From>) {
    return static_cast<To>(narrow->to_double(value.bits));
  } else if constexpr (std::is_same_v<From, Bool>) {
    return value != Bool{};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != From{});
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(value.real(), narrow);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsNarrow<To>) {
    return {static_cast<decltype(To::bits)>(narrow->from_double(static_cast<double>(value)))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void cast_all(const std::byte* from, std::byte* to, std::size_t count, const NarrowFloat* narrow) {
  for (std::size_t i = 0; i < count; ++i) {
    store_le(to + i * sizeof(To), cast<To>(load_le<From>(from + i * sizeof(From)), narrow));
  }
}

// float16 and bfloat16 are what models take, so they have loops that can be vectorized. These give
// the same bits as `NarrowFloat`, and choose with masks since a branch would prevent that.
std::uint32_t choose_bits(bool first, std::uint32_t a, std::uint32_t b) {
  const std::uint32_t mask = first ? UINT32_MAX : 0;
  return (a & mask) | (b & ~mask);
}

constexpr std::uint32_t kFloatSign = 0x8000'0000;
constexpr std::uint32_t kFloatInfinity = 0x7F80'0000;

// Drops the low bits, rounding to the nearest and ties to even.
std::uint32_t round_off(std::uint32_t bits, unsigned dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped;
}

std::uint16_t to_bfloat16(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & ~kFloatSign;
  return (bits & kFloatSign) >> 16U |
         choose_bits(magnitude > kFloatInfinity, 0x7FC0, round_off(magnitude, 16));
}

std::uint16_t to_float16(std::uint32_t bits) {
  constexpr std::uint32_t kRebias = (127U - 15U) << 23U;
  const std::uint32_t magnitude = bits & ~kFloatSign;
  // Beside 0.5, a float's last place is worth as much as that of a subnormal float16.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
      std::bit_cast<std::uint32_t>(0.5F);
  std::uint32_t half = choose_bits(magnitude < std::bit_cast<std::uint32_t>(0x1p-14F), subnormal,
                                   round_off(magnitude - kRebias, 13));
  half = choose_bits(magnitude >= std::bit_cast<std::uint32_t>(0x1p16F), 0x7C00, half);
  return (bits & kFloatSign) >> 16U | choose_bits(magnitude > kFloatInfinity, 0x7E00, half);
}

std::uint32_t with_sign(std::uint16_t narrow, bool is_nan, std::uint32_t magnitude) {
  return (narrow & 0x8000U) << 16U | choose_bits(is_nan, 0x7FC0'0000, magnitude);
}

std::uint32_t from_bfloat16(std::uint16_t bits) {
  const std::uint32_t magnitude = (bits & 0x7FFFU) << 16U;
  return with_sign(bits, magnitude > kFloatInfinity, magnitude);
}

std::uint32_t from_float16(std::uint16_t bits) {
  const std::uint32_t half = bits & 0x7FFFU;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(half)) * 0x1p-24F;
  const std::uint32_t finite = choose_bits(half < 0x400, std::bit_cast<std::uint32_t>(subnormal),
                                           (half << 13U) + ((127U - 15U) << 23U));
  return with_sign(bits, half > 0x7C00, choose_bits(half == 0x7C00, kFloatInfinity, finite));
}

template <class From, class To, To (*kConvert)(From)>
void convert_bits(const std::byte* from, std::byte* to, std::size_t count,
                  const NarrowFloat* /*narrow*/) {
  for (std::size_t i = 0; i < count; ++i) {
    store_le(to + i * sizeof(To), kConvert(load_le<From>(from + i * sizeof(From))));
  }
}

bool is_16_bit_float(const DataType& type) { return is_float(type) && type.size() == 2; }

// Returns a zero of a wide type that holds every value of `T`.
template <class T>
auto wide_zero() {
  if constexpr (kIsComplex<T>) {
    return Complex{};
  } else if constexpr (kIsNarrow<T> || std::is_floating_point_v<T>) {
    return double{};
  } else if constexpr (sizeof(T) < sizeof(std::int32_t)) {
    return std::int32_t{};
  } else if constexpr (std::is_same_v<T, std::uint32_t>) {
    return std::int64_t{};
  } else {
    return T{};
  }
}

// Calls `visit` with a zero of the C++ type that has the layout of `type`.
template <class Visit>
void visit_number(const DataType& type, Visit visit) {
  if (type.kind() == Kind::kBool) {
    visit(Bool{});
  } else if (type.kind() == Kind::kUint) {
    visit_unsigned(type.size(), visit);
  } else if (type.kind() == Kind::kComplex) {
    type.size() == sizeof(Complex) ? visit(Complex{}) : visit(std::complex<float>{});
  } else if (!is_float(type)) {
    visit_unsigned(type.size(), [&]<class T>(T /*zero*/) { visit(std::make_signed_t<T>{}); });
  } else if (type.size() >= sizeof(float)) {
    type.size() == sizeof(float) ? visit(float{}) : visit(double{});
  } else {
    type.size() == 1 ? visit(Narrow<std::uint8_t>{}) : visit(Narrow<std::uint16_t>{});
  }
}

template <class Wide>
auto loop_from_wide(const DataType& to) {
  auto loop = cast_all<Wide, Wide>;
  visit_number(to, [&]<class To>(To /*zero*/) { loop = cast_all<Wide, To>; });
  return loop;
}

bool is_number(const DataType& type) {
  return is_integer(type) || is_float(type) || type.kind() == Kind::kBool ||
         type.kind() == Kind::kComplex;
}

DataType native(const DataType& type) { return type.with_byte_order(std::endian::native); }

bool differ_only_in_byte_order(const DataType& from, const DataType& to) {
  return !from.has_variable_size() && native(from) == native(to);
}

bool are_castable(const DataType& from, const DataType& to) {
  if (is_time(from) || is_time(to)) return is_integer(from) || is_integer(to);
  return is_number(from) && is_number(to);
}

template <class T>
FloatLimits limits_of() {
  using Limits = std::numeric_limits<T>;
  return {.mantissa_bits = Limits::digits - 1,
          .least_exponent = Limits::min_exponent - 1,
          .lowest = Limits::lowest(),
          .highest = Limits::max(),
          .has_infinity = true};
}

}  // namespace

FloatLimits FloatLimits::of(const DataType& type) {
  const NarrowFloat* narrow = NarrowFloat::of(type);
  if (narrow == nullptr) {
    return type.size() == sizeof(float) ? limits_of<float>() : limits_of<double>();
  }
  const bool only_positive = narrow->specials == NarrowFloat::Specials::kPowersOfTwo;
  const double highest = narrow->to_double(narrow->max_bits());
  return {.mantissa_bits = narrow->mantissa_bits,
          .least_exponent = (only_positive ? 0 : 1) - narrow->bias,
          .lowest = only_positive ? narrow->to_double(0) : -highest,
          .highest = highest,
          .has_infinity = narrow->has_infinity()};
}

Conversion::Conversion(const DataType& from, const DataType& to)
    : from_size_(from.size()),
      to_size_(to.size()),
      swap_from_(from, differ_only_in_byte_order(from, to) ? to : native(from)),
      swap_to_(native(to), to) {
  if (differ_only_in_byte_order(from, to)) return;
  if (!are_castable(from, to)) {
    throw UnsupportedError("cannot convert " + from.name() + " to " + to.name());
  }
  if (fits_float32(from) && is_16_bit_float(to) && !is_16_bit_float(from)) {
    if (native(from) != DataType::of<float>()) {
      widen_.narrow = NarrowFloat::of(from);
      visit_number(from, [&]<class From>(From /*zero*/) { widen_.loop = cast_all<From, float>; });
    }
    store_.loop = to.kind() == Kind::kFloat
                      ? convert_bits<std::uint32_t, std::uint16_t, to_float16>
                      : convert_bits<std::uint32_t, std::uint16_t, to_bfloat16>;
    return;
  }
  if (is_16_bit_float(from) && native(to) == DataType::of<float>()) {
    store_.loop = from.kind() == Kind::kFloat
                      ? convert_bits<std::uint16_t, std::uint32_t, from_float16>
                      : convert_bits<std::uint16_t, std::uint32_t, from_bfloat16>;
    return;
  }
  widen_.narrow = NarrowFloat::of(from);
  store_.narrow = NarrowFloat::of(to);
  visit_number(from, [&]<class From>(From /*zero*/) {
    using Wide = decltype(wide_zero<From>());
    if constexpr (!std::is_same_v<From, Wide>) widen_.loop = cast_all<From, Wide>;
    store_.loop = loop_from_wide<Wide>(to);
    if (widen_.loop != nullptr && store_.loop == cast_all<Wide, Wide>) {
      store_ = std::exchange(widen_, {});
    }
  });
}

void Conversion::apply(ByteSpan from, std::byte* to) const {
  if (store_.loop == nullptr) {
    swap_from_.changes_nothing() ? copy_bytes(from, to) : swap_from_.apply(from, to);
    return;
  }
  const std::size_t count = from.size() / from_size_;
  for (std::size_t done = 0; done < count; done += kConversionBlock) {
    const std::size_t block = std::min(kConversionBlock, count - done);
    convert_block(from.subspan(done * from_size_, block * from_size_), to + done * to_size_);
  }
}

void Conversion::convert_block(ByteSpan from, std::byte* to) const {
  using Buffer = std::array<std::byte, kConversionBlock * sizeof(Complex)>;
  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): written before they are read
  alignas(Complex) Buffer swapped;
  alignas(Complex) Buffer wide;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  const std::size_t count = from.size() / from_size_;
  const std::byte* source = from.data();
  if (!swap_from_.changes_nothing()) {
    swap_from_.apply(from, swapped.data());
    source = swapped.data();
  }
  if (widen_.loop != nullptr) {
    widen_.loop(source, wide.data(), count, widen_.narrow);
    source = wide.data();
  }
  store_.loop(source, to, count, store_.narrow);
  if (!swap_to_.changes_nothing()) swap_to_.apply({to, count * to_size_}, to);
}

}  // namespace blazarr
