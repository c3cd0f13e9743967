// tests/codec/test_filters.py compares every pair of NumPy's types with NumPy, through `astype`.
#include "kernel/convert.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "blazarr/errors.h"

namespace blazarr {
namespace {

template <class To, class From>
std::vector<To> convert(const std::vector<From>& values, std::string_view from,
                        std::string_view to) {
  std::vector<To> result(values.size());
  Conversion(DataType::parse(from), DataType::parse(to))
      .apply(std::as_bytes(std::span(values)), std::as_writable_bytes(std::span(result)).data());
  return result;
}

TEST(Conversion, SpansBlocksInEitherByteOrder) {
  std::vector<std::int16_t> values(kConversionBlock * 2 + 3);
  std::iota(values.begin(), values.end(), -500);
  const auto swapped = convert<std::uint64_t>(values, "<i2", ">f8");
  EXPECT_EQ(convert<float>(swapped, ">f8", "<f4"),
            std::vector<float>(values.begin(), values.end()));
}

TEST(Conversion, WhatNoIntegerHoldsGivesTheSameOnEveryMachine) {
  const std::vector<double> values = {std::nan(""), 1e20, -1.5, 300};
  EXPECT_EQ(convert<std::uint8_t>(values, "<f8", "|u1"),
            (std::vector<std::uint8_t>{0, 0, 255, 44}));
  EXPECT_EQ(convert<std::int32_t>(values, "<f8", "<i4"),
            (std::vector<std::int32_t>{INT32_MIN, INT32_MIN, -1, 300}));
  EXPECT_EQ(convert<std::uint64_t>(values, "<f8", "<u8"),
            (std::vector<std::uint64_t>{std::uint64_t{1} << 63, 0, UINT64_MAX, 300}));
}

TEST(Conversion, AnyByteButZeroIsTrue) {
  EXPECT_EQ(convert<float>(std::vector<std::uint8_t>{0, 1, 200}, "bool", "float32"),
            (std::vector<float>{0, 1, 1}));
}

TEST(Conversion, GoesBetweenNarrowFloats) {
  EXPECT_EQ(convert<std::uint16_t>(std::vector<std::uint16_t>{0x3FC0}, "bfloat16", "float16"),
            std::vector<std::uint16_t>{0x3E00});
}

TEST(Conversion, TimesAreOnlyIntegers) {
  EXPECT_EQ(convert<std::int32_t>(std::vector<std::int64_t>{-7}, "<M8[s]", "<i4"),
            std::vector<std::int32_t>{-7});
  EXPECT_THROW(Conversion(DataType::parse("<M8[s]"), DataType::parse("<M8[ms]")), UnsupportedError);
  EXPECT_THROW(Conversion(DataType::parse("<U2"), DataType::parse("<f8")), UnsupportedError);
}

}  // namespace
}  // namespace blazarr
