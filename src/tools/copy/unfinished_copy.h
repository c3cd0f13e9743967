// The target of a copy until it is whole, and the protocol that makes a copy resumable.
//
// Stages
// 1. Each node gets a placeholder: a `zarr.json`, whatever the copy's format, with the field
//    `unfinished_copy`, which readers must refuse. The root's comes first, and its field holds the
//    `CopyRecord`. Once all placeholders are there, the record says `prepared`.
// 2. The plan's numbered tasks write the chunks, in waves (tools/tasks.h). After each wave, `done`
//    counts the tasks that have finished. Every task may safely run again.
// 3. The real documents replace the placeholders. The root's comes last, which ends the copy.
//
// Syncing
// Chunks in a local store are not synced one by one. Between waves, every 30 seconds, their whole
// file system is synced, and `synced` catches up with `done`. Where each write is durable by
// itself, or the store is not local, `synced` always equals `done`.
//
// Resuming
// A resume plans the copy again, and goes on only if the fingerprints `contents` and `plan` match.
// It trusts `done` if `boot` is unchanged, since the kernel then still has every write. Otherwise
// it goes back to `synced`, or further if that would need a scratch array that may have been
// erased. It writes a new `run` token. Each change of the record checks the token, so an earlier
// run that is still alive stops after its current wave.
//
// Helpers
// Other processes may run the tasks. Each plans the copy itself, checks the fingerprints and the
// token, and sets `joined`, which proves that it shares the store. Only the process that started
// the run counts tasks and publishes the documents.
//
// Special targets
// A `.npy` file is made in the folder `<name>.partial`, which has the record, and is then renamed.
// A copy that overwrites a node runs in the staging folder of node/overwrite/replacement.h.
#pragma once

#include "base/function_ref.h"
#include "node/create/create_node.h"
#include "store/npy/npy_store.h"

namespace blazarr {

struct CopyRecord {
  // The source's address, for people to read.
  std::string source;
  // The fingerprint of the source's address, documents and chunks.
  std::string contents;
  // The fingerprint of the target's documents and of the tasks.
  std::string plan;
  // The memory limit that the plan was made for.
  std::uint64_t memory = 0;
  std::string run = {};
  bool prepared = false;
  bool joined = false;
  std::int64_t done = 0;
  std::int64_t synced = 0;
  // Identifies the machine, and its boot, that started the run.
  std::string boot = {};
};

struct TargetNode {
  // The path is from the root of the destination's store.
  std::string path;
  NodeDocuments documents;
};

class UnfinishedCopy {
 public:
  explicit UnfinishedCopy(const Location& target);

  // Where the nodes, the record and scratch arrays are.
  const Location& home() const { return home_; }
  bool is_npy() const { return npy_path_.has_value(); }
  // Makes the store that takes the chunks of a `.npy` file.
  std::shared_ptr<NpyStore> bind_npy(const DataType& dtype, const Shape& shape);

  std::optional<CopyRecord> read_record() const;
  // Throws `StoreError` unless the stored record has the token `run`. An empty `run` matches any.
  void edit_record(std::string_view run, FunctionRef<void(CopyRecord&)> edit) const;

  // Throws `NodeExistsError` if the target is a `.npy` file that exists.
  void check_no_file() const;

  // `start` and `prepare` are stage 1, and `publish` is stage 3. The root is the first of `nodes`.
  void start(std::span<const TargetNode> nodes, const CopyRecord& record, bool overwrite) const;
  void prepare(std::span<const TargetNode> nodes) const;
  void check_prepared(std::span<const TargetNode> nodes) const;
  void publish(std::span<const TargetNode> nodes, std::string_view run, bool consolidate) const;

  void create_scratch(std::string_view path) const;
  void erase_scratch(std::string_view path) const;
  // Throws `StoreError` if a scratch array or a node is gone: its chunks would read as absent.
  void check_exists(std::string_view path) const;

 private:
  Store& store() const { return *home_.store; }
  void publish_node(const TargetNode& node) const;
  void for_each_member(std::span<const TargetNode> nodes,
                       FunctionRef<void(const TargetNode&)> visit) const;

  std::optional<std::string> npy_path_;
  Location home_;
  std::shared_ptr<NpyStore> npy_;
};

}  // namespace blazarr
