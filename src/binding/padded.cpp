// Padded readers, for the Python module.
#include "binding/internal.h"
#include "padded/prefetcher.h"

namespace blazarr::binding {
namespace {

class LoaderSource final : public ItemSource {
 public:
  explicit LoaderSource(ItemLoader loader) : loader_(std::move(loader)) {}

  std::int64_t count() const override { return loader_.count; }
  bool runs_user_code() const override { return true; }
  std::vector<Structure> probe(std::int64_t index) const override { return loader_.probe(index); }
  void load(std::int64_t index, std::span<const Structure> fields, Place place) const override {
    loader_.load(index, fields, place);
  }

 private:
  ItemLoader loader_;
};

}  // namespace

void throw_misfit(std::int64_t index, std::string_view field, std::string_view what) {
  throw MisfitError(index, field, what);
}

ProbedItems probe_items(Items items, const PaddedOptions& options) {
  auto* const inputs = std::get_if<std::vector<PaddedInput>>(&items);
  const std::shared_ptr<const ItemSource> source =
      inputs != nullptr ? zarr_source(std::move(*inputs), options.fields)
                        : std::make_shared<LoaderSource>(std::get<ItemLoader>(std::move(items)));
  const ItemScan scan = scan_items(*source, options);
  return {.fields = scan.fields, .make_reader = std::bind_front(make_padded_reader, source, scan)};
}

void finish_prefetching() { blazarr::finish_prefetching(); }

}  // namespace blazarr::binding
