#include <fmt/format.h>
#include <unistd.h>

#include "blazarr/text.h"
#include "location.h"
#include "output.h"
#include "value_parsers.h"
#include "values.h"

namespace blazarr::cli {
namespace {

void check_fits(const Region& region, std::uint64_t limit, std::string_view advice) {
  const std::uint64_t bytes = region.size() * region.dtype().size();
  if (bytes <= limit) return;
  throw LimitError(fmt::format("the selection has {}, and the limit is {}: {}", format_size(bytes),
                               format_size(limit), advice));
}

// `copy` writes .npy files, so the values become an array in memory first.
Location as_stored_array(const Region& region) {
  constexpr int kCopiesHeld = 3;
  check_fits(region, sysconf(_SC_PHYS_PAGES) / kCopiesHeld * sysconf(_SC_PAGESIZE),
             "select less, or save the whole array");
  Values values(region);
  values.read(region);
  Location location(memory_store());
  create_array(location, {.shape = region.shape(),
                          .dtype = region.dtype(),
                          .compressors = std::vector<Json>(),
                          .zarr_format = 2})
      .select()
      .write(values.view());
  return location;
}

void save(const Array& array, const Region& region, bool is_whole, const GetArguments& arguments) {
  const std::filesystem::path file = arguments.output.value_or("");
  std::error_code ignored;
  if (!file.native().ends_with(".npy") || std::filesystem::is_directory(file, ignored)) {
    throw ArgumentError("--output is the name of a file that ends in .npy");
  }
  const CopyOptions options = {.overwrite = arguments.overwrite, .progress = progress_bar()};
  is_whole ? copy(array, file, options) : copy(as_stored_array(region), file, options);
}

}  // namespace

int run(const CommonArguments& common, const GetArguments& arguments) {
  const Array stored = open_one_array(common);
  const Array array = arguments.decoded ? stored.decoded() : stored;
  std::deque<Shape> lists;
  const Selection selection = parse_selection(arguments.selection.value_or(""), lists);
  const Region region = array.select(selection);
  if (arguments.output) {
    save(array, region, selection.indices.empty(), arguments);
    return kSuccess;
  }
  check_fits(region, settings().memory.value_or(0), "select less, raise --memory, or use --output");
  Values values(region);
  values.read(region);
  print_values(values, common.json);
  return kSuccess;
}

}  // namespace blazarr::cli
