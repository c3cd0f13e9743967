// Padded readers, for the Python module.
#include "binding/internal.h"
#include "padded/prefetcher.h"

namespace blazarr::binding {

void throw_misfit(std::int64_t index, std::string_view field, std::string_view what) {
  throw MisfitError(index, field, what);
}

ProbedItems probe_items(Items items, const PaddedOptions& options) {
  ItemSource source;
  if (const auto* const loader = std::get_if<ItemLoader>(&items)) {
    source = {loader->count, /*runs_user_code=*/true, loader->probe, loader->load};
  } else {
    source = zarr_source(std::get<std::vector<PaddedInput>>(std::move(items)), options.fields);
  }
  const ItemScan scan = scan_items(source, options);
  return {.fields = scan.fields, .make_reader = std::bind_front(make_padded_reader, source, scan)};
}

void finish_prefetching() { blazarr::finish_prefetching(); }

}  // namespace blazarr::binding
