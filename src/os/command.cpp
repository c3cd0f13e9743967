#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "os/process.h"

namespace blazarr {
namespace {

// A shell whose output goes into a pipe. It is killed unless it has ended.
class Shell {
 public:
  explicit Shell(std::string command) {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::string name = "sh";
    std::string flag = "-c";
    const std::array<char*, 4> arguments = {name.data(), flag.data(), command.data(), nullptr};
    const int error = posix_spawn(&id_, "/bin/sh", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    output_ = ends[0];
    if (error == 0) return;
    close(output_);
    fail_to_start(error);
  }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  ~Shell() {
    close(output_);
    if (status_) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  // Waits a moment for output, and says whether any came.
  bool read_into(std::string& text) {
    pollfd wanted = {.fd = is_drained_ ? -1 : output_, .events = POLLIN, .revents = 0};
    if (::poll(&wanted, 1, status_ ? 0 : 5) <= 0) return false;
    std::array<char, 4096> buffer = {};
    const ssize_t count = read(output_, buffer.data(), buffer.size());
    is_drained_ = count == 0;
    if (count > 0) text.append(buffer.data(), count);
    return count > 0;
  }

  // Nothing while it runs. A process that ignores SIGCHLD is never told the status, and gets 0.
  std::optional<int> status() {
    int state = 0;
    if (!status_ && waitpid(id_, &state, WNOHANG) != 0) {
      status_ = WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
    }
    return status_;
  }

 private:
  [[noreturn]] static void fail_to_start(int error) {
    throw StoreError(error, "cannot start a program: " + std::generic_category().message(error));
  }

  pid_t id_ = 0;
  int output_ = -1;
  bool is_drained_ = false;
  std::optional<int> status_;
};

}  // namespace

// The end of the output tells nothing, since the command's own children may keep the pipe open.
CommandResult run_command(const std::string& command, FunctionRef<void()> poll) {
  Shell shell(command);
  for (std::string output;; poll()) {
    const std::optional<int> status = shell.status();
    if (!shell.read_into(output) && status) return {*status, std::move(output)};
    if (output.size() > kMiB) throw StoreError(EIO, "a program's output is far too long");
  }
}

}  // namespace blazarr
