#include "stream/destination.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "node/array_state.h"
#include "store/key.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

constexpr std::int64_t kLeastFullSpool = 64 * kMiB;

std::shared_ptr<const StoredArray> refreshed(const Array& array) {
  array.refresh();
  return state_of(array).stored();
}

// A spool goes on the array's own disk if it has one, since that disk has space for the rows.
std::shared_ptr<Spool> new_spool(const StoredArray& array) {
  if (std::optional<FileContext> context = local_context(array.store())) {
    const std::string key = join_path(array.path(), kProgressKey);
    context->key = key;
    return std::make_shared<Spool>(KeyPath(*context));
  }
  return temporary_spool();
}

std::string describe(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown error";
  }
}

}  // namespace

void check_regular_grid(const Array& array) {
  const Json document = array.metadata();
  const Json* grid = array.zarr_format() == 3 ? document.find("chunk_grid") : nullptr;
  if (grid != nullptr && *grid->find("name") != Json("regular")) {
    throw UnsupportedError("an array that grows while it is streamed needs a regular chunk grid");
  }
}

Destination::Destination(std::string name, const Array& array, std::size_t axis,
                         const StreamOptions& options, const std::optional<ProgressRecord>& found)
    : name_(std::move(name)),
      options_(options),
      layout_(refreshed(array), axis),
      progress_(array, layout_, found, options) {
  if (options.grow) check_regular_grid(array);
}

// A spool gives its space back only when all its rows are merged, so a full one is left to drain.
// What counts as full rises with the rows that wait, which keeps the open files few.
std::shared_ptr<Spool> Destination::spool() {
  const MutexLock lock(mutex_);
  std::shared_ptr<Spool> spool = spool_.lock();
  if (!spool || in_this_spool_ >= std::max(kLeastFullSpool, in_all_spools_ / 8)) {
    spool_ = spool = new_spool(layout_.array());
    in_this_spool_ = 0;
  }
  return spool;
}

void Destination::count_spooled(std::int64_t bytes) {
  const MutexLock lock(mutex_);
  in_this_spool_ += std::max<std::int64_t>(bytes, 0);
  in_all_spools_ += bytes;
}

StreamFailure Destination::failure(std::optional<std::int64_t> lane, RowRange rows,
                                   const std::exception_ptr& cause) const {
  std::optional<Shape> position;
  if (lane) position = lane_position(*lane, layout_.lane_shape());
  return {.array = name_,
          .lane = position,
          .first_row = rows.first,
          .end_row = rows.end,
          .cause = cause,
          .message =
              fmt::format("cannot {} rows {}:{} of '{}'{}: {}",
                          lane ? "write" : "record the progress of", rows.first, rows.end,
                          printable(name_), lane ? layout_.in_lane(*lane) : "", describe(cause))};
}

}  // namespace blazarr
