// Writes a whole zip file.
#pragma once

#include "store/local/new_file.h"
#include "store/zip/zip_entry.h"

namespace blazarr {

// Writes a member for each entry. Members of other files are copied as they are, CRC included, so
// damage stays noticeable. New members are not compressed, since chunks have their own codecs.
// `path` is where the file will be, which tells whether it is a `.ozx` file.
void write_zip(const ZipTable::Map& entries, std::string_view path, NewFile& file);

}  // namespace blazarr
