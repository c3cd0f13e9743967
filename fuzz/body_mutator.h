// A target includes this to have only the body of its input mutated.
#pragma once

#include "harness.h"

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming): once per program
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t max_size, unsigned /*seed*/) {
  return blazarr::fuzz::mutate_body(data, size, max_size);
}
