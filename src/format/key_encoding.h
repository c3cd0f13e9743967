// The names of chunks in a store.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/inline_vector.h"

namespace blazarr {

struct KeyEncoding {
  // `c/1/2` (v3's default encoding) rather than `1.2` (v2's).
  bool prefixed = true;
  char separator = '/';

  // Adds the key of the chunk at `position` in the grid to `key`.
  void append(DimsView position, std::string& key) const;

  // The position that `append` would turn into exactly `key`, if there is one.
  std::optional<Dims> parse(std::string_view key, std::size_t rank) const;
};

}  // namespace blazarr
