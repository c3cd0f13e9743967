// Hashes that tell whether a copy is the one that was begun before, perhaps by another process.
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

// Hashes which objects an array has and, in a local store, their sizes and modification times.
// Other stores would need a request for each, so there the first and last object stand for all.
std::string fingerprint_contents(const StoredArray& array, const StoredChunks& stored_chunks);

}  // namespace blazarr
