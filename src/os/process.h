// The identity and environment of this process.
#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"

namespace blazarr {

int process_id();
unsigned user_id();
// Whether this machine has no process with that id.
bool process_has_ended(int id);

std::string host_name();
// Empty if the variable is not set.
std::string environment(const char* name);
// Looks in the user database, and not at `HOME`. An empty `user` is the one who runs this process.
std::optional<std::string> home_folder(const std::string& user);

// 16 random hexadecimal digits, for names that must not collide with another process's.
std::string random_token();

struct CommandResult {
  int status = 0;
  std::string output = {};
};

// Runs a command line in the shell, and collects up to 1 MiB of its output. `poll` is called every
// few milliseconds, and kills the command by throwing. Throws `StoreError` if it cannot start.
CommandResult run_command(const std::string& command, FunctionRef<void()> poll);

// Keeps the programs that this process starts from inheriting `descriptor`.
void close_on_exec(int descriptor);

}  // namespace blazarr
