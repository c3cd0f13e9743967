#include "os/shared_library.h"

#include <dlfcn.h>

#include "os/paths.h"

namespace blazarr {

std::filesystem::path own_binary() {
  Dl_info ours = {};
  dladdr(reinterpret_cast<void*>(&own_binary), &ours);
  return absolute_path(ours.dli_fname != nullptr ? ours.dli_fname : "");
}

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)),
      error_(handle_ != nullptr ? "" : dlerror()) {}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace blazarr
