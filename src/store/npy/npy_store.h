// A `.npy` file as a store that holds one array of format 2, whose uncompressed chunks are runs of
// the file. So a copy reads and writes it as it does any array.
#pragma once

#include "blazarr/group.h"
#include "store/local/file_snapshot.h"
#include "store/npy/npy_header.h"

namespace blazarr {

// The path, if `location` is that of a local `.npy` file, which need not exist.
std::optional<std::string> npy_path(const Location& location);

class NpyStore final : public Store {
 public:
  // Opens a file for reading. Throws `NodeNotFoundError` if there is no such file.
  explicit NpyStore(const std::string& path);
  // Prepares to write the file that `create_file` makes. Chunks change in place, not atomically.
  NpyStore(const std::string& path, const DataType& dtype, const Shape& shape);

  // The array's `.zarray` document.
  Json document() const;
  // Makes the file, with its header and with all elements zero.
  void create_file() const;
  // Gives the finished file another name, in the same file system.
  void publish(const std::string& path) const;

  std::string name() const override { return path_.path(); }
  bool read_only() const override { return file_ != nullptr; }
  std::shared_ptr<const Snapshot> open(std::string_view key) override;
  std::unique_ptr<Transaction> begin(std::string_view key) override;
  FolderListing list_folder(std::string_view folder) override;

 private:
  void choose_chunks();
  // The bytes of the file that hold a chunk. At the array's edge they are fewer than a whole chunk.
  std::optional<ByteRange> range_of(std::string_view key) const;
  File open_file(int flags) const;

  KeyPath path_;
  std::shared_ptr<const Snapshot> file_;
  NpyHeader header_;
  Shape chunks_;
};

}  // namespace blazarr
