// Many selections of many arrays, read as one.
#pragma once

#include "blazarr/array.h"

namespace blazarr {

struct BatchRead {
  Array array;
  Selection selection = {};
  /// As in `Region::read`. For a stacked result, each read gets its own row of one buffer.
  View out = {};
  Missing missing = Missing::kFill;
  /// Where the characters go. Needed for elements of variable size.
  StringPool* strings = nullptr;
};

/// A chunk that several reads need is fetched and decoded once, also through different handles of
/// one array. All are checked before any I/O, and the first failure stops them all.
BLAZARR_API void read_batch(std::span<const BatchRead> reads);

}  // namespace blazarr
