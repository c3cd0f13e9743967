#include "api/staged_keys.h"

#include <algorithm>

#include "api/consolidation.h"
#include "api/documents.h"
#include "api/erasure.h"
#include "runtime/parallel.h"
#include "store/key.h"

namespace blazarr {
namespace {

bool makes_node(std::string_view key) {
  return key.ends_with(kV3Key) || key.ends_with(kV2ArrayKey) || key.ends_with(kV2GroupKey);
}

}  // namespace

StagedKeys::StagedKeys(const Location& staging) {
  staging.store->list(staging.path, [&](std::string_view key) {
    if (is_reserved_name(key.substr(key.rfind('/') + 1))) {
      documents[std::string(parent_of(key))].emplace_back(key);
    } else {
      chunks.emplace_back(key);
    }
  });
  for (auto& [path, keys] : documents) std::ranges::stable_sort(keys, {}, makes_node);
}

void for_each_key(std::span<const std::string> keys, int waits,
                  FunctionRef<void(const std::string&)> work) {
  parallel_for(std::ssize(keys), {.max_grain = waits > 0 ? 1 : 256, .waits = waits},
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t i = begin; i < end; ++i) work(keys[i]);
               });
}

void announce_node(const Location& node) {
  const NodeDocuments documents = load_node(*node.store, node.path, {}, {});
  if (documents.kind == NodeKind::kGroup) {
    add_tree_to_summaries(*node.store, node.path, documents.zarr_format);
  } else {
    update_summaries(*node.store, node.path, documents.zarr_format);
  }
}

}  // namespace blazarr
