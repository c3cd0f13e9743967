#include "store/bucket/upload_buffer.h"

#include "base/bytes.h"

namespace blazarr::remote {

bool UploadBuffer::try_reserve() {
  std::optional rest = Reservation::try_within_budget(capacity_ - memory_limit_);
  if (!rest) return false;
  reservation_.emplace(*std::move(rest));
  memory_limit_ = capacity_;
  return true;
}

ByteSpan UploadBuffer::append(ByteSpan bytes) {
  const ByteSpan taken = bytes.first(std::min(bytes.size(), capacity_ - size_));
  const std::uint64_t size = size_ + taken.size();
  if (!file_ && size > memory_limit_ && !try_reserve()) {
    file_ = std::make_unique<SpooledValue>(temporary_spool());
    file_->append(memory_.span().first(size_));
    memory_ = {};
  }
  if (file_) {
    file_->append(taken);
  } else {
    if (size > memory_.span().size()) {
      // A value that is appended at once gets just its size.
      Buffer<std::byte> larger(std::min({std::max(size, 8 * size_), capacity_, memory_limit_}));
      copy_bytes(memory_.span().first(size_), larger.data());
      memory_ = std::move(larger);
    }
    copy_bytes(taken, memory_.data() + size_);
  }
  size_ = size;
  return bytes.subspan(taken.size());
}

ByteSpan UploadBuffer::rewrite_start(ByteSpan bytes) {
  const ByteSpan taken = bytes.first(std::min(bytes.size(), size_));
  if (file_) {
    file_->rewrite_start(taken);
  } else {
    copy_bytes(taken, memory_.data());
  }
  return bytes.subspan(taken.size());
}

void UploadBuffer::clear() {
  size_ = 0;
  file_.reset();
}

Body UploadBuffer::body() const {
  const auto read = [this](std::uint64_t offset, MutableByteSpan into) {
    const ReadRequest request = {.offset = offset, .into = into};
    if (file_) {
      std::ignore = file_->read({&request, 1});  // a spool has one version
    } else {
      copy_bytes(memory_.span().subspan(offset, into.size()), into.data());
    }
  };
  return {.size = size_, .read = read};
}

Body joined_body(std::span<const std::unique_ptr<UploadBuffer>> buffers) {
  const auto read = [buffers](std::uint64_t offset, MutableByteSpan into) {
    for (const auto& buffer : buffers) {
      const std::uint64_t skipped = std::min(offset, buffer->size());
      const std::uint64_t count = std::min(into.size(), buffer->size() - skipped);
      if (count > 0) buffer->body().read(skipped, into.first(count));
      offset -= skipped;
      into = into.subspan(count);
    }
  };
  Body body = {.read = read};
  for (const auto& buffer : buffers) body.size += buffer->size();
  return body;
}

}  // namespace blazarr::remote
