// Tells whether a copy is the one that was begun before, perhaps by another process.
#pragma once

#include "tools/scan/stored_chunks.h"

namespace blazarr {

class Fingerprint {
 public:
  void add(std::string_view text);
  void add(std::int64_t number);

  std::string text() const;

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

// Of which objects an array has. In files, also of their sizes and times. Other stores tell neither
// without a request for each, so there the first and last object stand for all.
std::string fingerprint_contents(const StoredArray& array, const StoredChunks& stored_chunks);

}  // namespace blazarr
