// One version of a key of a zip store, and how it is read.
#pragma once

#include <memory>
#include <string>

#include "store/key_table.h"
#include "store/zip/zip_format.h"

namespace blazarr {

// A zip file that is open for reading.
struct ZipArchive {
  std::string name;
  std::shared_ptr<const Snapshot> file;
};

struct ZipEntry : Version {
  ZipMember member;
  // One of these is set: where the member is, or the value that waits to become one.
  std::shared_ptr<const ZipArchive> archive;
  std::shared_ptr<const Snapshot> spooled;
};

using ZipTable = KeyTable<ZipEntry>;

// Of members with one name, the last wins. Errors name the archive.
ZipTable::Map read_zip_entries(const std::shared_ptr<const ZipArchive>& archive);

// Null for null. A stored member is read by range, and a deflated one is inflated when first read.
// A read of the whole member checks its CRC. Damage is a `CorruptChunkError`.
std::shared_ptr<const Snapshot> open_zip_entry(ZipTable::Pointer entry);

}  // namespace blazarr
