// How a writer gets a local key to itself. Locks may exclude only the processes of one machine, or
// be refused, so this rests on `mkdir`, `O_EXCL`, `link` and `rename` alone.
//
// 1. Make the folder `<key>.__claim.__lock`, and in it a file with a name that is never used again.
//    The claim is ours if the folder holds nothing else. Otherwise remove the file, and wait.
// 2. Take the key's `LockFile`, for the sake of other libraries.
// 3. Write the new value into the file, and commit by renaming it to the key.
// 4. Remove the folder. That does nothing if someone else's file is in it by then.
//
// A waiting writer takes a claim over by removing the owner's file: at once if the name tells of a
// process on this machine that has ended, and else when the owner's `Heartbeat` has stood still for
// `kWriterTimeout`. An owner that was only paused then has nothing to rename, so it cannot commit,
// and starts again. A wrong guess about an owner thus costs time, and never data.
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

  // One of these is the last call. False if the claim was lost, and nothing has changed.
  [[nodiscard]] bool replace();
  // Also false if the key exists. A file server may have hidden that, or a `Draft` got there since.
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
