#include "os/mount.h"

#include <linux/magic.h>

namespace blazarr {

Mount Mount::of_type(std::int64_t type) {
  constexpr std::int64_t kBcachefs = 0xCA451A4E;
  constexpr std::int64_t kCeph = 0x00C36400;
  constexpr std::int64_t kGpfs = 0x47504653;
  constexpr std::int64_t kLustre = 0x0BD00BD0;
  constexpr std::int64_t kZfs = 0x2FC12FC1;
  switch (type) {
    case EXT4_SUPER_MAGIC:
      return Mount(Kind::kExt4);
    case BTRFS_SUPER_MAGIC:
      return Mount(Kind::kBtrfs);
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case kBcachefs:
    case kZfs:
      return Mount(Kind::kLocal);
    case kCeph:
    case kGpfs:
    case kLustre:
      return Mount(Kind::kCoherent);
    default:
      return Mount(Kind::kOther);
  }
}

}  // namespace blazarr
