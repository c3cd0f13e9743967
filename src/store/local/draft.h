// Publishes a value that does not build on the old one, without a claim. See claim.h.
#pragma once

#include "store/local/new_file.h"

namespace blazarr {

class Draft {
 public:
  enum class Outcome : std::uint8_t {
    kPublished,
    kBlocked,  // another writer is in the way; the value may have been published all the same
    kNoLinks,  // the file system has no hard links
  };

  // `key` must outlive this.
  Draft(const KeyPath& key, bool syncs, bool durable);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // Null if the write needs a claim.
  NewFile* file() { return file_ ? &*file_ : nullptr; }

  // Gives the file the key's name. `NewFile::finish` must have been called.
  Outcome publish(bool may_replace);

 private:
  Outcome replace(NewFile& file);
  Outcome confirm(const NewFile& file) const;

  const KeyPath& key_;
  const FileContext& context_;
  // Empty if the file has no name.
  std::string path_;
  std::optional<NewFile> file_;
};

// Erases a key without a claim, with the same checks as a draft. Returns false if another writer is
// in the way, so that the caller must take a claim after all.
bool try_erase_unclaimed(const KeyPath& key);

}  // namespace blazarr
