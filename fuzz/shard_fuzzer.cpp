// Shards, read and rewritten through the engine. The header is the `zarr.json` of an array of two
// axes, and the body its first shard.
#include "body_mutator.h"

namespace blazarr::fuzz {

void run(std::string_view input) {
  const Parts parts(input);
  const std::shared_ptr<Store> store = memory_store();
  store->put("zarr.json", parts.header);
  store->put("c/0/0", parts.body);
  const Array array = open_array(store, {.writable = true});

  std::optional<std::vector<std::string>> before = read_elements(array, {});
  const auto last = read_elements(array, {-1, -1});
  expect(!before || last == std::vector{before->back()}, "a part reads as it does in the whole");

  const std::optional<std::string> written = write_elements(array, {0, 0});
  expect(!written || read_elements(array, {0, 0}) == std::vector{*written}, "a write is kept");
  if (before) {
    if (written) before->front() = *written;
    expect(read_elements(array, {}) == before, "a write changes nothing else");
  }

  const std::optional<std::string> everywhere = write_elements(array, {});
  const auto after = read_elements(array, {});
  expect(everywhere && after && *after == std::vector(after->size(), *everywhere),
         "writing a whole shard mends it");
}

}  // namespace blazarr::fuzz
