// What the copies of an `Array` handle share.
#pragma once

#include <memory>

#include "api/latest.h"
#include "api/node_handle.h"
#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "format/node_documents.h"

namespace blazarr {

class Array::State : public NodeHandle {
 public:
  // Throws if the array cannot be read.
  State(NodeHandle handle, std::shared_ptr<const NodeDocuments> documents);

  // The array as this handle last saw it. Called once per read or write.
  std::shared_ptr<const StoredArray> stored() const;
  std::shared_ptr<const NodeDocuments> documents() const { return latest_.get()->documents; }

  // A shard counts as all the chunks that it has room for.
  std::int64_t count_stored_chunks() const;

  void reload();

 private:
  struct Loaded {
    Loaded(const NodeHandle& handle, std::shared_ptr<const NodeDocuments> node);

    std::shared_ptr<const NodeDocuments> documents;
    StoredArray array;
  };

  std::shared_ptr<const Loaded> bind(std::shared_ptr<const NodeDocuments> documents) const;

  Latest<Loaded> latest_;
};

}  // namespace blazarr
