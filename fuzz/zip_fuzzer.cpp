// Zip files: every member is listed, then read whole and by range.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "harness.h"

namespace blazarr::fuzz {
namespace {

// Holds the input under a name, for as long as the object lives.
class InputFile {
 public:
  explicit InputFile(std::string_view contents) {
    std::ofstream(path_, std::ios::binary) << contents;
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { ::unlink(path_.c_str()); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ = "input-" + std::to_string(::getpid()) + ".zip";
};

}  // namespace

void run(std::string_view input) {
  const InputFile file(input);
  read_every_key(*zip_store(file.path()));
}

}  // namespace blazarr::fuzz
