// Decides when the owner of a claim has gone, and clears the claim. See claim.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/local/folder.h"

namespace blazarr {

// For the file in a claim: this machine, this process, and a part that is never used again.
std::string new_owner_name(FileSystem& system);

class ClaimWatch {
 public:
  // Both must outlive this.
  ClaimWatch(const FileContext& context, const std::string& folder)
      : context_(context), folder_(folder) {}

  // Called again and again while the claim is another's. True if the folder is still there and has
  // no owner, so that the caller may move in.
  bool clear_if_abandoned();

 private:
  using Clock = std::chrono::steady_clock;

  struct Sight {
    std::uint64_t inode = 0;
    std::chrono::system_clock::time_point touched = {};
    std::vector<FolderEntry> entries = {};
    bool is_readable = true;

    bool operator==(const Sight&) const = default;
  };

  std::optional<Sight> look() const;
  bool is_abandoned(const Sight& sight, Clock::duration quiet) const;
  bool clear(const Sight& sight) const;

  const FileContext& context_;
  const std::string& folder_;
  std::optional<Sight> seen_;
  Clock::time_point changed_at_;
  Clock::time_point next_look_;
};

}  // namespace blazarr
