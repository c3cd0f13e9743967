// What a copy reads: the nodes at and below a location, and the chunks that they have stored.
#pragma once

#include "tools/copy/fingerprint.h"
#include "tools/copy/source_chunks.h"
#include "tools/copy/target_metadata.h"
#include "tools/scan/hierarchy.h"

namespace blazarr {

struct CopySource {
  Location location;
  // Empty unless the source is a view of the array there.
  ViewCalls view_calls = {};

  static CopySource of(const Array& array);
};

class SourceHierarchy {
 public:
  struct ArrayEntry {
    // Its place among `nodes`.
    std::size_t node = 0;
    SourceChunks chunks;
    std::optional<DimensionNames> dimensions;
  };

  // Opens the nodes. A `.npy` file is one array.
  explicit SourceHierarchy(const CopySource& source);

  const Location& location() const { return location_; }
  std::span<const ScannedNode> nodes() const { return hierarchy_.nodes; }
  std::span<const ArrayEntry> arrays() const { return arrays_; }
  bool is_consolidated() const { return hierarchy_.is_consolidated; }
  SourceArray source_of(const ArrayEntry& array) const;

  // Finds the stored chunks, which may take long, and adds all that it knows to `contents`.
  void list_chunks(Fingerprint& contents);

  // Throws `ArgumentError` if the target overlaps the source, whose chunks have been listed.
  void check_no_overlap(const Location& target) const;

 private:
  Location location_;
  Hierarchy hierarchy_;
  std::vector<ArrayEntry> arrays_;
};

}  // namespace blazarr
