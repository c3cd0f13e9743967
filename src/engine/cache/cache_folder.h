// The files of a disk cache, which processes share. Each is written once, and gets its name by a
// rename.
//
// They are in a subfolder that only the user can enter, and nothing outside it is ever removed.
// The file `usage` counts their bytes. A writer locks it, adds its own bytes before it writes them,
// and if they do not fit, counts anew and removes the files that were used longest ago. So a kill
// can only make the count too high.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/local/file.h"

namespace blazarr {

// Thread-safe. After the constructor, a failure only means that a file is absent.
class CacheFolder {
 public:
  // Throws `StoreError` or `ArgumentError`.
  CacheFolder(const std::string& folder, std::uint64_t capacity);

  // A name has only hexadecimal digits, `-` and `.`, and may be in one subfolder of such a name.
  // The result is empty if there is no such file. Opening counts as a use.
  File open(const std::string& name) const;
  std::vector<std::string> list(const std::string& subfolder) const;
  void add(const std::string& name, std::span<const ByteSpan> parts) const;
  void remove(const std::string& name) const;

 private:
  void make_root() const;
  File create_within_capacity(const std::string& path, std::uint64_t size) const;
  std::uint64_t evict_down_to(std::uint64_t bytes) const;

  std::string root_;
  std::uint64_t capacity_;
  FileContext context_;
};

}  // namespace blazarr
