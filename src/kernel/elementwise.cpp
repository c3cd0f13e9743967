// These are plain loops, which the compiler vectorizes for each of Highway's targets.
#include "kernel/elementwise.h"

#include <cstring>

#include "kernel/simd.h"
#include "kernel/unaligned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/elementwise.cpp"
#include <hwy/foreach_target.h>  // Compiles this file again for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace blazarr::HWY_NAMESPACE {
namespace {

template <Operation kOperation, class T>
HWY_INLINE void change(std::byte* values, std::size_t i, double operand) {
  const T value = element_at<T>(values, i);
  const auto rounded = static_cast<T>(operand);
  set_element(values, i, kOperation == Operation::kAdd ? value + rounded : value * rounded);
}

template <Operation kOperation, class T>
void change_all(std::byte* HWY_RESTRICT values, std::size_t count,
                const double* HWY_RESTRICT operands, bool has_one) {
  if (has_one) {
    for (std::size_t i = 0; i < count; ++i) change<kOperation, T>(values, i, operands[0]);
  } else {
    for (std::size_t i = 0; i < count; ++i) change<kOperation, T>(values, i, operands[i]);
  }
}

template <class T>
void apply_to(Operation operation, MutableByteSpan values, std::span<const double> operands) {
  const auto loop = operation == Operation::kAdd ? change_all<Operation::kAdd, T>
                                                 : change_all<Operation::kMultiply, T>;
  loop(values.data(), values.size() / sizeof(T), operands.data(), operands.size() == 1);
}

void apply_operands(Operation operation, MutableByteSpan values, std::size_t size,
                    std::span<const double> operands) {
  (size == sizeof(float) ? apply_to<float> : apply_to<double>)(operation, values, operands);
}

template <class Key>
HWY_INLINE bool is_in(const std::byte* keys, std::size_t i, Key keep, Key least, Key width) {
  return static_cast<Key>((element_at<Key>(keys, i) & keep) - least) <= width;
}

template <class Key, class Out>
void replace_all(const std::byte* HWY_RESTRICT keys, std::size_t count, const BitRange range,
                 const std::byte* replacement, std::byte* HWY_RESTRICT out) {
  const auto keep = static_cast<Key>(range.keep);
  const auto least = static_cast<Key>(range.least);
  const auto width = static_cast<Key>(range.most - range.least);
  const auto value = element_at<Out>(replacement, 0);
  // Most blocks have nothing to replace, and looking costs far less than rewriting.
  Key found = 0;
  for (std::size_t i = 0; i < count; ++i) found |= is_in(keys, i, keep, least, width) ? 1 : 0;
  if (found == 0) return;
  for (std::size_t i = 0; i < count; ++i) {
    // A branch here would keep the loop from being vectorized.
    const auto chosen = static_cast<Out>(is_in(keys, i, keep, least, width) ? ~Out{0} : 0);
    set_element<Out>(out, i, (value & chosen) | (element_at<Out>(out, i) & ~chosen));
  }
}

template <class Key>
void replace_by(ByteSpan keys, const BitRange& range, ByteSpan replacement, std::byte* out) {
  auto loop = replace_all<Key, std::uint64_t>;
  if (replacement.size() == 1) loop = replace_all<Key, std::uint8_t>;
  if (replacement.size() == 2) loop = replace_all<Key, std::uint16_t>;
  if (replacement.size() == 4) loop = replace_all<Key, std::uint32_t>;
  loop(keys.data(), keys.size() / sizeof(Key), range, replacement.data(), out);
}

void replace_where(ByteSpan keys, std::size_t key_size, const BitRange& range, ByteSpan replacement,
                   std::byte* out) {
  auto loop = replace_by<std::uint64_t>;
  if (key_size == 1) loop = replace_by<std::uint8_t>;
  if (key_size == 2) loop = replace_by<std::uint16_t>;
  if (key_size == 4) loop = replace_by<std::uint32_t>;
  loop(keys, range, replacement, out);
}

}  // namespace
}  // namespace blazarr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace blazarr {

HWY_EXPORT(apply_operands);
HWY_EXPORT(replace_where);

void apply_operands(Operation operation, MutableByteSpan values, std::size_t size,
                    std::span<const double> operands) {
  HWY_DYNAMIC_DISPATCH(apply_operands)(operation, values, size, operands);
}

void replace_where(ByteSpan keys, std::size_t key_size, const BitRange& range, ByteSpan replacement,
                   std::byte* out) {
  HWY_DYNAMIC_DISPATCH(replace_where)(keys, key_size, range, replacement, out);
}

}  // namespace blazarr
#endif  // HWY_ONCE
