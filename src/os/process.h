// Who and where this process is.
#pragma once

#include <optional>
#include <string>

namespace blazarr {

int process_id();
// Whether this machine has no process with that id.
bool process_has_ended(int id);

std::string host_name();
// Empty if the variable is not set.
std::string environment(const char* name);
// As the user database has it. An empty `user` is the one who runs this process.
std::optional<std::string> home_folder(const std::string& user);

// 16 hexadecimal digits that no other process will come up with.
std::string random_token();

// Keeps a descriptor from the programs that this process starts.
void close_on_exec(int descriptor);

}  // namespace blazarr
