#include "os/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <random>

namespace blazarr {

int process_id() { return getpid(); }

unsigned user_id() { return geteuid(); }

bool process_has_ended(int id) { return id > 0 && kill(id, 0) < 0 && errno == ESRCH; }

std::string host_name() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::string> home_folder(const std::string& user) {
  passwd entry = {};
  passwd* found = nullptr;
  std::array<char, 16384> strings = {};
  if (user.empty()) {
    getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  if (found == nullptr) return std::nullopt;
  return found->pw_dir;
}

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void close_on_exec(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

}  // namespace blazarr
