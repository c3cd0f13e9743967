// A new value that does not build on the old one. It is published without a `Claim`, which costs
// several times as much as all else in the write of a small chunk.
//
// 1. Write a file with no name, or where there are none, `<key>.__draft.__lock`.
// 2. Link it to the key. If that exists, link it to `<key>.__ready.__lock` and rename that. A link
//    is made from the descriptor, so only a whole file ever has either name.
// 3. A writer who read the key before that could still undo it. So look for a claim or lock file,
//    and then at the key. With no such file, and the key still ours, all who come later see it.
//
// Whenever another writer is in the way, the caller takes a claim and commits a copy. A file system
// that caches names cannot answer step 3, so there a draft only makes keys that are absent: a claim
// that saw none commits by `link` too, and one of the two fails.
#pragma once

#include "store/local/new_file.h"

namespace blazarr {

class Draft {
 public:
  enum class Outcome : std::uint8_t {
    kPublished,
    kBlocked,  // by another writer, before or after it took effect
    kNoLinks,  // on this file system
  };

  // `key` must outlive this.
  Draft(const KeyPath& key, bool syncs, bool durable);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // Null if the write needs a claim.
  NewFile* file() { return file_ ? &*file_ : nullptr; }

  // Once the file is finished.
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

// Erases a key without a claim, as a draft is published. False if it takes one after all.
bool try_erase_unclaimed(const KeyPath& key);

}  // namespace blazarr
