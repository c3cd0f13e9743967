// Decides when the owner of a claim has gone, and clears the claim. The protocol is in claim.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/local/folder.h"

namespace blazarr {

// Makes a name for the file in a claim, from this machine, this process and a random part.
std::string new_owner_name(FileSystem& system);

class ClaimTakeover {
 public:
  // Both must outlive this.
  ClaimTakeover(const FileContext& context, const std::string& folder)
      : context_(context), folder_(folder) {}

  // Called repeatedly while another writer has the claim. Returns true if the folder is still there
  // but has no owner any more, so that the caller may put its own file in it.
  bool clear_if_abandoned();

 private:
  using Clock = std::chrono::steady_clock;

  struct ClaimState {
    std::uint64_t inode = 0;
    std::chrono::system_clock::time_point touched = {};
    std::vector<FolderEntry> entries = {};
    bool is_readable = true;

    bool operator==(const ClaimState&) const = default;
  };

  std::optional<ClaimState> read_state() const;
  bool is_abandoned(const ClaimState& state, Clock::duration quiet) const;
  bool clear(const ClaimState& state) const;

  const FileContext& context_;
  const std::string& folder_;
  std::optional<ClaimState> last_state_;
  Clock::time_point changed_at_;
  Clock::time_point next_poll_;
};

}  // namespace blazarr
