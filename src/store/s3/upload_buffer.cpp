#include "store/s3/upload_buffer.h"

#include "base/bytes.h"

namespace blazarr::remote {

void UploadBuffer::append(ByteSpan bytes) {
  if (!file_ && memory_.size() + bytes.size() > memory_limit_) {
    file_ = std::make_unique<SpooledValue>(temporary_spool());
    file_->append(std::exchange(memory_, {}));
  }
  if (file_) {
    file_->append(bytes);
  } else {
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
  }
  held_.set(memory_.capacity());
}

void UploadBuffer::rewrite_start(ByteSpan bytes) {
  if (file_) return file_->rewrite_start(bytes);
  copy_bytes(bytes, memory_.data());
}

Body UploadBuffer::body(ByteRange range) const {
  const auto read = [this, range](std::uint64_t offset, MutableByteSpan into) {
    const ReadRequest request = {.offset = range.offset + offset, .into = into};
    if (file_) {
      std::ignore = file_->read({&request, 1});  // a spool has one version
    } else {
      copy_bytes(ByteSpan(memory_).subspan(request.offset, into.size()), into.data());
    }
  };
  return {.size = range.size, .read = read};
}

}  // namespace blazarr::remote
