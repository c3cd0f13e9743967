// kerchunk's references, in a form that takes little memory.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "blazarr/common.h"

namespace blazarr {

inline constexpr std::string_view kParquetReferences =
    "references in Parquet are not read. Convert them to JSON, as VirtualiZarr does with "
    "`open_virtual_dataset(url, registry, KerchunkParquetParser()).vz.to_kerchunk(file, 'json')`";

struct ReferenceTable {
  struct Entry {
    static constexpr std::uint32_t kInline = UINT32_MAX;
    static constexpr std::uint64_t kWholeFile = UINT64_MAX;

    // Where the key is in `text`.
    std::uint64_t key_start = 0;
    std::uint32_t key_size = 0;
    // The file's place in `locations`. For a value that is inline, `range` is where that is in
    // `text`.
    std::uint32_t location = kInline;
    ByteRange range = {};
  };

  // Takes versions 0 and 1. Throws `MetadataError`, `UnsupportedError` or `LimitError`.
  static ReferenceTable parse(std::string_view json);

  std::string_view key_of(const Entry& entry) const {
    return std::string_view(text).substr(entry.key_start, entry.key_size);
  }

  // Sorted by key.
  std::vector<Entry> entries;
  // The keys and the inline values.
  std::string text;
  // With their templates filled in.
  std::vector<std::string> locations;
};

}  // namespace blazarr
