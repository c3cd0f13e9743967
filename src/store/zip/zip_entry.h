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
  // Exactly one of these is set: the archive that holds the member, or a new value in the spool.
  std::shared_ptr<const ZipArchive> archive;
  std::shared_ptr<const Snapshot> spooled;
};

using ZipTable = KeyTable<ZipEntry>;

// Reads the directory. If members share a name, the last one wins. Errors name the archive.
ZipTable::Map read_zip_entries(const std::shared_ptr<const ZipArchive>& archive);

// Returns null if `entry` is null. A stored member is read by range, and a deflated one is inflated
// when first read. A read of the whole member checks its CRC. Damage is a `CorruptChunkError`.
std::shared_ptr<const Snapshot> open_zip_entry(ZipTable::Pointer entry);

}  // namespace blazarr
