// The claim protocol, by which the writers of a local key exclude each other. File locks may
// exclude only the processes of one machine, or be refused, so it rests on `mkdir`, `O_EXCL`,
// `link` and `rename` alone. Readers take no part in it.
//
// A writer holds a claim (`Claim`) to write a document or a zip file, or to build on an old value:
// 1. Make the folder `<key>.__claim.__lock`, and in it a file with a name that is never used again.
//    The claim is ours if the folder holds nothing else. Otherwise remove the file, and wait.
// 2. Take the key's lock file, unless the `locking` setting is off.
// 3. Write the new value into the file. Commit by renaming the file to the key, or by linking it
//    there if the key must be absent.
// 4. Remove the folder. That does nothing if another writer's file is in it by then.
//
// A waiting writer takes over an abandoned claim (`ClaimTakeover`) by removing the owner's file. It
// does so at once if the file is named for a process of this machine that has ended, and otherwise
// when the owner's `Heartbeat` has stood still for `kWriterTimeout`. An owner that was only paused
// then has nothing to rename, so it cannot commit, and starts again. A wrong guess about an owner
// thus costs time, and never data.
//
// The lock file `<key>.__lock` (`LockFile`) keeps out TensorStore and blazarr 0.1, wherever locks
// work. They lock it for writing, check that the path still names that file, write the new value
// into it, and rename it to the key. We write nothing into it, and hold only a read lock, so that a
// paused writer that has lost its claim does not hold up the next. The last holder removes it.
//
// A chunk that does not build on an old value is published without a claim (`Draft`), since a claim
// costs several times as much as the rest of a small write:
// 1. Write a file with no name, or `<key>.__draft.__lock` if the file system has no such files.
// 2. Unless the key has a lock file, link the file to the key. If the key exists, link the file to
//    `<key>.__ready.__lock` and rename that. Links are made from the descriptor, so only a whole
//    file ever has either name.
// 3. A writer that read the key before step 2 could still undo it. So check that there is no claim
//    or lock file, and then that the key is still our file. If so, every later writer sees it.
// Whenever another writer is in the way, the draft's writer takes a claim and commits a copy. A
// file system that caches names cannot answer step 3, so there a draft only creates absent keys: a
// claim that found the key absent commits by `link` too, and one of the two links fails.
#pragma once

#include "store/local/heartbeat.h"
#include "store/local/lock_file.h"
#include "store/local/new_file.h"

namespace blazarr {

class Claim {
 public:
  struct Options {
    // Whether the file is synced before it is published.
    bool syncs = true;
    // Whether new folders above the store's root are synced too.
    bool durable = false;
  };

  // Waits for other writers. `key` must outlive this.
  Claim(const KeyPath& key, Options options);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  NewFile& file() { return *file_; }

  // These three commit, and one of them is the last call. They return false if the claim was lost,
  // and nothing has then changed.
  [[nodiscard]] bool replace();
  // Also returns false if the key exists: a file server may have hidden the key, or a `Draft` may
  // have created it since.
  [[nodiscard]] bool create();
  [[nodiscard]] bool erase();

 private:
  bool try_take(Options options);
  void share_folder() const;
  bool rename_to_key();
  void release();

  const KeyPath& key_;
  const FileContext& context_;
  std::string folder_;
  std::string path_;
  std::optional<NewFile> file_;
  std::optional<Heartbeat> heartbeat_;
  std::optional<LockFile> lock_;
  bool has_folder_ = false;
  bool has_path_ = false;
};

}  // namespace blazarr
