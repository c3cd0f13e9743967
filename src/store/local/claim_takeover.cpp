#include "store/local/claim_takeover.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "os/process.h"
#include "store/local/heartbeat.h"
#include "store/local/work_files.h"
#include "store/local/writer_wait.h"

namespace blazarr {
namespace {

using Result = FileSystem::Result;

constexpr std::chrono::milliseconds kPollInterval{50};
// A living writer's claim is empty only briefly: before its file is made, and after its commit.
constexpr std::chrono::milliseconds kEmptyTimeout{250};

std::string machine_prefix(FileSystem& system) {
  return fmt::format("{:016x}-", system.machine_id());
}

bool has_ended(FileSystem& system, std::string_view owner) {
  const std::string prefix = machine_prefix(system);
  if (!owner.starts_with(prefix)) return false;
  int process = 0;
  std::from_chars(owner.data() + prefix.size(), owner.data() + owner.size(), process);
  return process_has_ended(process);
}

}  // namespace

std::string new_owner_name(FileSystem& system) {
  return fmt::format("{}{}-{}", machine_prefix(system), process_id(), random_token());
}

bool ClaimTakeover::clear_if_abandoned() {
  const Clock::time_point now = context_.system->now();
  if (now < next_poll_) return false;
  next_poll_ = now + kPollInterval;
  std::optional<ClaimState> state = read_state();
  if (state != last_state_) changed_at_ = now;
  last_state_ = std::move(state);
  return last_state_ && is_abandoned(*last_state_, now - changed_at_) && clear(*last_state_);
}

// The folder is opened because a network file system asks its server for an `open`, but may answer
// a `stat` from its cache.
auto ClaimTakeover::read_state() const -> std::optional<ClaimState> {
  const Result opened = open_work_file(context_, folder_, O_RDONLY | O_DIRECTORY);
  if (is_gone(opened)) return std::nullopt;
  const bool is_readable = opened != -EACCES;
  const File folder(context_, is_readable ? context_.check("open '" + folder_ + "'", opened) : -1);
  FileStatus status;
  const Result result = is_readable ? context_.call(&FileSystem::fstat, folder.descriptor(), status)
                                    : context_.lstat(folder_, status);
  if (is_gone(result)) return std::nullopt;
  context_.check("examine '" + folder_ + "'", result);
  ClaimState state = {
      .inode = status.st_ino, .touched = to_time_point(status.st_mtim), .is_readable = is_readable};
  if (is_readable) state.entries = read_folder(context_, folder_, Links::kKeep);
  return state;
}

// `quiet` is measured by our own clock, since the clocks of other machines may be far off.
bool ClaimTakeover::is_abandoned(const ClaimState& state, Clock::duration quiet) const {
  const auto is_dead = [&](const FolderEntry& entry) {
    return has_ended(*context_.system, entry.name);
  };
  if (!state.entries.empty() && std::ranges::all_of(state.entries, is_dead)) return true;
  if (state.is_readable && state.entries.empty()) return quiet >= kEmptyTimeout;
  if (quiet >= kWriterTimeout) {
    context_.system->latest_abandoned_claim = state.touched;
    return true;
  }
  return quiet > Clock::duration::zero() &&
         std::chrono::abs(state.touched - context_.system->latest_abandoned_claim.load()) <=
             2 * kHeartbeatInterval;
}

bool ClaimTakeover::clear(const ClaimState& state) const {
  Result result = state.is_readable ? 0 : -EACCES;
  for (const FolderEntry& entry : state.entries) {
    const std::string path = folder_ + '/' + entry.name;
    if (entry.is_folder) context_.call(&FileSystem::unlink, (path + "/file").c_str());
    result =
        context_.call(entry.is_folder ? &FileSystem::rmdir : &FileSystem::unlink, path.c_str());
    if (result != 0) break;
  }
  // An `rmdir` fails on NFS while a paused process on this machine has the owner's file open.
  if (result == 0) return context_.call(&FileSystem::rmdir, folder_.c_str()) == -ENOTEMPTY;
  if (result == -EACCES || result == -EPERM) {
    // The claim is another user's. Moving the folder aside also leaves its owner nothing to rename.
    result = context_.call(&FileSystem::rename, folder_.c_str(), temporary_path(folder_).c_str());
  }
  if (!is_gone(result) && result != -ENOTEMPTY) context_.check("remove '" + folder_ + "'", result);
  return false;
}

}  // namespace blazarr
