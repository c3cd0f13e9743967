#include "blazarr/cuda.h"

#include "blazarr/errors.h"
#include "gpu/library.h"
#include "gpu/queue.h"

namespace blazarr::cuda {

bool available() {
  try {
    device::backend();
    return true;
  } catch (const UnsupportedError&) {
    return false;
  }
}

void release_memory() {
  device::free_idle_streams();
  device::free_idle_blocks();
}

}  // namespace blazarr::cuda
