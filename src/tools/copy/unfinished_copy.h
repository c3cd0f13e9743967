// The target of a copy, from its start until it is whole.
//
// 1. Each node gets a placeholder: a `zarr.json`, in either format, with a field that readers must
//    refuse. The root's comes first, and that field of it is the copy's record.
// 2. Chunks are written, and the record counts the tasks that are done.
// 3. The real documents replace the placeholders. The root's comes last.
//
// A `.npy` file is made in the folder `<name>.partial`, which has the record, and is then renamed.
#pragma once

#include "base/function_ref.h"
#include "node/create/create_node.h"
#include "store/npy/npy_store.h"

namespace blazarr {

struct CopyRecord {
  // For people to read.
  std::string source;
  // Fingerprints of what is read, and of the documents and tasks that are made of it.
  std::string contents;
  std::string plan;
  std::uint64_t memory = 0;
  // New at each start and resume, so that an earlier run that still lives stops.
  std::string run = {};
  // Whether all placeholders are there.
  bool prepared = false;
  // Whether another process has taken tasks of this run.
  bool joined = false;
  std::int64_t done = 0;
  // Of those, the tasks that a power cut cannot undo, and who can vouch for the others.
  std::int64_t synced = 0;
  std::string boot = {};
};

struct TargetNode {
  // From the root of the destination's store.
  std::string path;
  NodeDocuments documents;
};

class CopyTarget {
 public:
  explicit CopyTarget(const Location& target);

  // Where the nodes, the record and scratch arrays are.
  const Location& home() const { return home_; }
  bool is_npy() const { return npy_path_.has_value(); }
  // Makes the store that takes the chunks of a `.npy` file.
  std::shared_ptr<NpyStore> bind_npy(const DataType& dtype, const Shape& shape);

  std::optional<CopyRecord> read_record() const;
  // Throws `StoreError` unless the record is still that of `run`. With none, any will do.
  void edit_record(std::string_view run, FunctionRef<void(CopyRecord&)> edit) const;

  // Throws `NodeExistsError` if the target is a `.npy` file that exists.
  void check_no_file() const;

  // In each of these, the root is the first node.
  void start(std::span<const TargetNode> nodes, const CopyRecord& record, bool overwrite) const;
  void prepare(std::span<const TargetNode> nodes) const;
  void check_prepared(std::span<const TargetNode> nodes) const;
  void publish(std::span<const TargetNode> nodes, std::string_view run, bool summarize) const;

  void create_scratch(std::string_view path) const;
  void erase_scratch(std::string_view path) const;
  // Throws `StoreError` if a scratch array or a node is gone, whose chunks would read as absent.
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
