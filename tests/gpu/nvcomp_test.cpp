// What the engine assumes of nvCOMP, checked with the queries that need no GPU.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <nvcomp/nvcompManagerFactory.hpp>

#include "gpu/cuda/batched.h"

namespace blazarr::cuda {
namespace {

using device::Direction;
using enum device::Format;

constexpr std::array kDecoded = {kLz4, kZstd, kSnappy, kDeflate};
constexpr std::array kEncoded = {kLz4, kZstd, kSnappy, kGzip};
constexpr std::array<std::size_t, 5> kSizes = {1, 1000, 1U << 18U, 1U << 20U, 1U << 24U};

TEST(Nvcomp, TheLibraryIsOfTheHeadersMajorVersion) {
  nvcompProperties_t properties = {};
  ASSERT_EQ(nvcompGetProperties(&properties), nvcompSuccess);
  EXPECT_EQ(properties.version / 1000, NVCOMP_VER_MAJOR);
}

TEST(Nvcomp, OurAlignmentSuitsEveryBuffer) {
  for (const Direction direction : {Direction::kDecode, Direction::kEncode}) {
    for (const device::Format format : direction == Direction::kDecode ? kDecoded : kEncoded) {
      const auto needed = coding_alignments(format, direction);
      ASSERT_TRUE(needed);
      EXPECT_EQ(device::kCodingAlignment % needed->input, 0U);
      EXPECT_EQ(device::kCodingAlignment % needed->output, 0U);
      EXPECT_EQ(device::kAllocationAlignment % needed->temp, 0U);
    }
  }
  for (const std::size_t of_manager :
       {nvcompANSRequiredCompressionAlignment, nvcompANSRequiredDecompressionAlignment,
        nvcompBitcompRequiredCompressionAlignment, nvcompBitcompRequiredDecompressionAlignment,
        nvcompCascadedRequiredCompressionAlignment, nvcompCascadedRequiredDecompressionAlignment,
        nvcompGdeflateRequiredCompressionAlignment, nvcompGdeflateRequiredDecompressionAlignment}) {
    EXPECT_EQ(device::kCodingAlignment % of_manager, 0U);
  }
}

// A batch is budgeted chunk by chunk.
TEST(Nvcomp, ABatchNeedsNoMoreScratchThanItsChunksAlone) {
  for (const device::Format format : kDecoded) {
    for (const std::size_t size : kSizes) {
      const auto one = coding_needs(format, Direction::kDecode, 1, size);
      ASSERT_TRUE(one);
      EXPECT_EQ(one->capacity, size);
      EXPECT_LE(one->scratch, 4 * size + (1U << 14U));
      for (const std::size_t count : {2, 33, 1024}) {
        EXPECT_LE(coding_needs(format, Direction::kDecode, count, size)->scratch,
                  count * one->scratch);
      }
    }
  }
}

// The scratch size for encoding zstd is the one query that takes a GPU.
TEST(Nvcomp, AnEncodedChunksCapacityDoesNotDependOnTheBatch) {
  for (const device::Format format : {kLz4, kSnappy, kGzip}) {
    for (const std::size_t size : kSizes) {
      const auto one = coding_needs(format, Direction::kEncode, 1, size);
      ASSERT_TRUE(one);
      EXPECT_GE(one->capacity, size);
      EXPECT_EQ(coding_needs(format, Direction::kEncode, 64, size)->capacity, one->capacity);
    }
  }
}

TEST(Nvcomp, WhatIsPastItsLimitsIsLeftToTheCpu) {
  const std::size_t encoded = std::min(
      {nvcompLZ4CompressionMaxAllowedChunkSize, nvcompZstdCompressionMaxAllowedChunkSize,
       nvcompSnappyCompressionMaxAllowedChunkSize, nvcompGzipCompressionMaxAllowedChunkSize});
  const std::size_t decoded = std::min({nvcompLZ4DecompressionMaxAllowedChunkSize,
                                        nvcompZstdDecompressionMaxAllowedChunkSize,
                                        nvcompSnappyDecompressionMaxAllowedChunkSize,
                                        nvcompDeflateDecompressionMaxAllowedChunkSize});
  for (const device::Format format : kEncoded)
    EXPECT_FALSE(coding_needs(format, Direction::kEncode, 1, encoded + 1));
  for (const device::Format format : kDecoded)
    EXPECT_FALSE(coding_needs(format, Direction::kDecode, 1, decoded + 1));
  EXPECT_FALSE(coding_needs(kDeflate, Direction::kEncode, 1, 1000));
}

TEST(Backend, LoadsWithAllItsSymbolsAndFindsAGpuOrSaysWhyNot) {
  void* const library = dlopen(BLAZARR_BACKEND, RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();  // NOLINT(concurrency-mt-unsafe)
  const auto open = reinterpret_cast<decltype(&blazarr_backend)>(dlsym(library, "blazarr_backend"));
  const device::Raise raise = [](device::Fault fault, const char* cause) {
    EXPECT_EQ(fault, device::Fault::kUnavailable);
    throw std::runtime_error(cause);
  };
  EXPECT_EQ(open(device::kBackendVersion + 1, raise), nullptr);
  try {
    EXPECT_GT(open(device::kBackendVersion, raise)->device_count(), 0);
  } catch (const std::runtime_error& error) {
    const std::string_view cause = error.what();
    EXPECT_TRUE(cause.find("NVIDIA driver") != cause.npos || cause.starts_with("CUDA cannot start"))
        << cause;
  }
}

}  // namespace
}  // namespace blazarr::cuda
