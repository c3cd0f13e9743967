#pragma once

#include <cstdint>

namespace blazarr {

// What a file system promises beyond atomic `rename`, `link`, `mkdir` and `O_EXCL`. Whether its
// locks reach other machines cannot be told, so nothing here says.
class Mount {
 public:
  // Each promises all that those before it do.
  enum class Kind : std::uint8_t { kOther, kCoherent, kLocal, kBtrfs, kExt4 };

  explicit Mount(Kind kind) : kind_(kind) {}
  // From `f_type` of `statfs`.
  static Mount of_type(std::int64_t type);

  Kind kind() const { return kind_; }
  // Whether a lookup sees what all machines have done, and an open file outlives its name. NFS,
  // BeeGFS and FUSE cache names and attributes.
  bool is_coherent() const { return kind_ >= Kind::kCoherent; }
  // Whether a lookup costs no request, and the clock is this machine's.
  bool is_local() const { return kind_ >= Kind::kLocal; }
  // Whether a file that is renamed over another reaches the disk before the name does.
  bool orders_replacement() const { return kind_ >= Kind::kBtrfs; }

 private:
  Kind kind_;
};

}  // namespace blazarr
