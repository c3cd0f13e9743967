// The kinds of file system, and what each guarantees.
#pragma once

#include <cstdint>

namespace blazarr {

// What a file system guarantees beyond atomic `rename`, `link`, `mkdir` and `O_EXCL`. There is no
// way to tell whether its locks reach other machines.
class Mount {
 public:
  // Each kind guarantees all that the kinds before it do.
  enum class Kind : std::uint8_t { kOther, kCoherent, kLocal, kBtrfs, kExt4 };

  explicit Mount(Kind kind) : kind_(kind) {}
  // `type` is the `f_type` that `statfs` gives.
  static Mount of_type(std::int64_t type);

  Kind kind() const { return kind_; }
  // Whether a lookup sees what all machines have done, and an open file outlives its name. This is
  // false for NFS, BeeGFS and FUSE, which cache names and attributes.
  bool is_coherent() const { return kind_ >= Kind::kCoherent; }
  // Whether a lookup costs no request, and the clock is this machine's.
  bool is_local() const { return kind_ >= Kind::kLocal; }
  // Whether a file that is renamed over another reaches the disk before the name does.
  bool orders_replacement() const { return kind_ >= Kind::kBtrfs; }

 private:
  Kind kind_;
};

}  // namespace blazarr
