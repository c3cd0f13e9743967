// What the copies of an `Array` handle share.
#pragma once

#include <memory>

#include "blazarr/array.h"
#include "engine/stored_array.h"
#include "format/node_documents.h"
#include "node/last_loaded.h"
#include "node/node_handle.h"

namespace blazarr {

class Array::State : public NodeHandle {
 public:
  // Throws if the array cannot be read.
  State(NodeHandle handle, std::shared_ptr<const NodeDocuments> documents, ViewCalls calls = {});

  // Empty unless this is a view.
  const ViewCalls& view_calls() const { return view_calls_; }

  struct Interpolated {
    std::shared_ptr<const StoredArray> array;
    // The view, or else what the CF attributes ask for. Null if there is neither.
    std::shared_ptr<const Converter> view;
  };
  Interpolated to_interpolate() const;

  // The array as this handle last saw it. Each read or write calls this once.
  std::shared_ptr<const StoredArray> stored() const;
  std::shared_ptr<const NodeDocuments> documents() const { return latest_.get()->documents; }

  // How many of the array's chunks, or of its shards if there are any, are in the store.
  std::int64_t count_stored() const;

  void reload();

 private:
  struct Loaded {
    Loaded(const NodeHandle& handle, std::shared_ptr<const NodeDocuments> node,
           ArrayMetadata metadata, std::shared_ptr<const Converter> view);

    std::shared_ptr<const NodeDocuments> documents;
    StoredArray array;
  };

  std::shared_ptr<const Loaded> bind(std::shared_ptr<const NodeDocuments> documents) const;

  ViewCalls view_calls_;
  Latest<Loaded> latest_;
};

}  // namespace blazarr
