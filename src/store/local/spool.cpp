#include "store/local/spool.h"

#include <algorithm>

#include "os/paths.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/key.h"
#include "store/local/folder.h"
#include "store/local/work_files.h"

namespace blazarr {

Spool::Spool(const KeyPath& beside) : beside_(beside.context()) {
  const FileContext& context = beside_.context();
  const std::string folder(parent_of(beside_.path()));
  const FileSystem::Result unnamed = context.call(&FileSystem::open, AT_FDCWD, folder.c_str(),
                                                  O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  if (unnamed >= 0) {
    file_ = File(context, unnamed);
    return;
  }
  // Not every file system has unnamed files, and the folder may not exist yet.
  const std::string path = temporary_path(beside_.path());
  const FileSystem::Result named = with_folders_made(context, path, setting::durable(), [&] {
    return open_work_file(context, path, O_RDWR | O_CREAT | O_EXCL, 0600);
  });
  file_ = File(context, context.check("create '" + path + "'", named));
  context.check("unlink the spool file", context.call(&FileSystem::unlink, path.c_str()));
}

std::shared_ptr<Spool> temporary_spool() {
  const std::string folder = temporary_folder();
  return std::make_shared<Spool>(KeyPath({&FileSystem::native(), folder, "blazarr-spool"}));
}

void SpooledValue::append(ByteSpan bytes) {
  if (bytes.empty()) return;
  const std::uint64_t offset = spool_->size_.fetch_add(bytes.size());
  spool_->file_.write(offset, bytes);
  const Extent extent = {.end = size() + bytes.size(), .shift = offset - size()};
  if (!extents_.empty() && extents_.back().shift == extent.shift) extents_.pop_back();
  extents_.push_back(extent);
}

void SpooledValue::rewrite_start(ByteSpan bytes) {
  check_rewrite(bytes, size());
  for_each_part({0, bytes.size()}, [&](std::uint64_t offset, ByteRange part) {
    spool_->file_.write(offset, bytes.subspan(part.offset, part.size));
  });
}

bool SpooledValue::read(std::span<const ReadRequest> requests) const {
  for (const ReadRequest& request : requests) {
    check_within(request, size());
    for_each_part({request.offset, request.into.size()}, [&](std::uint64_t offset, ByteRange part) {
      if (!spool_->file_.read(offset, request.into.subspan(part.offset, part.size))) {
        spool_->beside_.context().fail_to("read the spool file", -ESTALE);
      }
    });
  }
  return true;
}

void SpooledValue::for_each_part(ByteRange range,
                                 FunctionRef<void(std::uint64_t, ByteRange)> use) const {
  auto extent = std::ranges::upper_bound(extents_, range.offset, {}, &Extent::end);
  for (std::uint64_t at = range.offset; at < range.end(); ++extent) {
    const std::uint64_t end = std::min(extent->end, range.end());
    use(at + extent->shift, {at - range.offset, end - at});
    at = end;
  }
}

}  // namespace blazarr
