// A `.ozx` file: an OME-Zarr hierarchy in a zip file, as OME's RFC 9 lays it out.
#pragma once

#include "store/zip/zip_entry.h"

namespace blazarr {

bool is_ozx(std::string_view path);

// The format of nodes that go into such a file. Throws `ArgumentError` if another is `asked`.
int ozx_format(std::optional<int> asked);

// Every `zarr.json` comes first, breadth first, so that a reader can stop after the last.
std::vector<ZipTable::Pointer> in_ozx_order(const ZipTable::Map& entries);

// The archive's comment, which states the version and that order. Empty if the root is not OME's.
std::string ozx_comment(const ZipTable::Map& entries);

}  // namespace blazarr
