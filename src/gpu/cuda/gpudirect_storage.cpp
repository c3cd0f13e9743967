#include "gpu/cuda/gpudirect_storage.h"

#include <cufile.h>
#include <fcntl.h>
#include <unistd.h>

#include <string>

namespace blazarr::cuda {
namespace {

// Call this only once CUDA has started. Before that, opening cuFile's driver can hang.
bool is_direct() {
  static const bool direct = [] {
    CUfileDrvProps_t properties = {};
    return has_storage_driver() && cuFileDriverOpen().err == CU_FILE_SUCCESS &&
           cuFileDriverGetProperties(&properties).err == CU_FILE_SUCCESS &&
           properties.nvfs.dstatusflags != 0;
  }();
  return direct;
}

// Reopens a file in the way that cuFile needs. Going through the descriptor gives the version that
// the caller has open, even if the path now names another.
class DirectFile {
 public:
  DirectFile(int descriptor, bool writes)
      : descriptor_(open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(),
                         (writes ? O_RDWR : O_RDONLY) | O_DIRECT | O_CLOEXEC)) {
    CUfileDescr_t description = {};
    description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = descriptor_;
    if (descriptor_ < 0 || cuFileHandleRegister(&handle_, &description).err != CU_FILE_SUCCESS) {
      handle_ = nullptr;
    }
  }
  DirectFile(const DirectFile&) = delete;
  DirectFile& operator=(const DirectFile&) = delete;
  ~DirectFile() {
    if (handle_ != nullptr) cuFileHandleDeregister(handle_);
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Null if the file system does not support cuFile.
  CUfileHandle_t handle() const { return handle_; }

 private:
  int descriptor_;
  CUfileHandle_t handle_ = nullptr;
};

}  // namespace

bool has_storage_driver() {
  static const bool loaded = access("/proc/driver/nvidia-fs", F_OK) == 0;
  return loaded;
}

std::optional<std::size_t> transfer_directly(const device::DirectTransfer& direct) {
  if (!is_direct()) return std::nullopt;
  const DirectFile file(direct.descriptor, direct.writes_file);
  if (file.handle() == nullptr) return std::nullopt;
  std::size_t done = 0;
  while (done < direct.size) {
    const std::size_t rest = direct.size - done;
    const auto in_file = static_cast<off_t>(direct.offset + done);
    const auto in_memory = static_cast<off_t>(done);
    const ssize_t moved = direct.writes_file
                              ? cuFileWrite(file.handle(), direct.memory, rest, in_file, in_memory)
                              : cuFileRead(file.handle(), direct.memory, rest, in_file, in_memory);
    // The ordinary route then covers the same bytes, and names the cause if it fails too.
    if (moved < 0 && done == 0) return std::nullopt;
    if (moved <= 0) break;
    done += moved;
  }
  return done;
}

}  // namespace blazarr::cuda
