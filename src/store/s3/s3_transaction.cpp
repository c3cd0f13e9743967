// A value that fits in one part is one PUT. A larger one goes out while it is appended, a batch of
// parts at a time. The first batch waits for the commit, since its start may be rewritten.
#include "store/s3/s3_transaction.h"

#include <cerrno>

#include "runtime/settings.h"
#include "store/contract.h"
#include "store/s3/conditional_write.h"
#include "store/s3/multipart_upload.h"
#include "store/s3/upload_buffer.h"
#include "store/s3/write_history.h"

namespace blazarr::remote {
namespace {

constexpr std::int64_t kPartsInBatch = 8;

class S3Transaction final : public Transaction {
 public:
  S3Transaction(std::shared_ptr<Bucket> bucket, std::string_view key)
      : bucket_(std::move(bucket)),
        key_(key),
        // The engine has up to twice as many transactions as requests.
        first_batch_(setting::memory() / bucket_->concurrency() / 4) {}

  std::shared_ptr<const Snapshot> current() override { return current_for({}); }

  std::shared_ptr<const Snapshot> current_for(FirstRead first) override {
    if (!base_) state_.run([&] { base_ = RemoteObject::open(bucket_, key_, first); });
    return *base_;
  }

  void append(ByteSpan bytes) override {
    state_.run([&] {
      const std::uint64_t batch_size = kPartsInBatch * bucket_->part_size();
      while (!bytes.empty()) {
        if (last_batch_.size() == batch_size) send_last_batch();
        UploadBuffer& batch = first_batch_.size() < batch_size ? first_batch_ : last_batch_;
        const std::size_t count = std::min(bytes.size(), batch_size - batch.size());
        batch.append(bytes.first(count));
        bytes = bytes.subspan(count);
        size_ += count;
      }
    });
  }

  void rewrite_start(ByteSpan bytes) override {
    state_.run([&] {
      check_rewrite(bytes, size_);
      if (bytes.size() > first_batch_.size()) {
        throw LimitError("an index at the start is too large: raise the storage option `part_size`",
                         bucket_->name(), key_);
      }
      first_batch_.rewrite_start(bytes);
    });
  }

  bool commit() override {
    state_.end();
    const Response response = size_ <= bucket_->part_size() ? put() : complete_upload();
    if (response.ok()) return succeed();
    // 404 is for an object that has gone, or for an upload that an earlier try completed.
    const bool has_gone =
        response.key_not_found() && (base() != nullptr || (upload_ && response.is_repeat));
    if (!has_gone && !is_conflict(response)) bucket_->fail_to("write", key_, response);
    return response.is_repeat && took_effect() ? succeed() : report_conflict();
  }

  bool commit_erase() override {
    state_.end();
    // The key was absent, and whatever is there now was written later.
    if (base_ ? base() == nullptr : was_absent_) return true;
    const Response response = bucket_->send(
        {.method = "DELETE", .key = key_, .headers = condition(WriteRequest::kDelete)});
    if (response.ok() || response.key_not_found()) return succeed();
    if (!is_conflict(response)) bucket_->fail_to("erase", key_, response);
    return report_conflict();
  }

  bool erases_safely() const override {
    // Storing the fill value is as good as a conditional DELETE, and needs no probe of DELETE.
    if (base_) return base() == nullptr;
    if (!may_undo_deletion(*bucket_)) return true;
    // For an absent key this GET takes the place of the DELETE, and so costs nothing extra.
    try {
      was_absent_ = RemoteObject::open(bucket_, key_, {}) == nullptr;
    } catch (const StoreError& error) {
      // S3 answers 403 for an absent key to those who may not list the bucket.
      if (error.code() == EACCES) return true;
      throw;
    }
    return was_absent_;
  }

 private:
  using Parts = std::vector<std::pair<std::int64_t, Body>>;

  static bool is_conflict(const Response& response) {
    return response.status == 412 || response.status == 409;
  }

  const RemoteObject* base() const { return base_ ? base_->get() : nullptr; }

  Headers condition(WriteRequest request) const {
    return base_ ? condition_headers(*bucket_, request, key_, base()) : Headers();
  }

  Headers object_headers() {
    Headers headers = bucket_->object_headers();
    headers[std::string(kWriteHistoryHeader)] = write_history_.emplace(base()).text();
    return headers;
  }

  Response put() {
    Headers headers = object_headers();
    headers.merge(condition(WriteRequest::kPut));
    return bucket_->send({.method = "PUT",
                          .key = key_,
                          .headers = std::move(headers),
                          .body = first_batch_.body({.offset = 0, .size = size_})});
  }

  MultipartUpload& upload() {
    if (upload_) return *upload_;
    // No parts are sent for an upload that could not be completed safely.
    condition(WriteRequest::kCompleteUpload);
    return upload_.emplace(*bucket_, key_, object_headers());
  }

  // `start` is the offset of the batch in the value.
  void add_parts(const UploadBuffer& batch, std::uint64_t start, Parts& parts) const {
    const std::uint64_t size = bucket_->part_size();
    for (std::uint64_t at = 0; at < batch.size(); at += size) {
      parts.emplace_back((start + at) / size + 1,
                         batch.body({.offset = at, .size = std::min(size, batch.size() - at)}));
    }
  }

  void send_last_batch(Parts parts = {}) {
    add_parts(last_batch_, size_ - last_batch_.size(), parts);
    upload().send(parts);
    last_batch_ = UploadBuffer(0);
  }

  Response complete_upload() {
    Parts parts;
    add_parts(first_batch_, 0, parts);
    send_last_batch(std::move(parts));
    return upload().complete(condition(WriteRequest::kCompleteUpload));
  }

  bool took_effect() const {
    const std::optional<bool> landed =
        write_history_->led_to(RemoteObject::open(bucket_, key_, {}).get());
    // A write that depends on nothing can be made again.
    if (landed || !base_) return landed.value_or(false);
    throw StoreError(EIO,
                     "the response to a write was lost, and the key has changed since, so the "
                     "write may or may not have taken effect",
                     bucket_->name(), key_);
  }

  bool succeed() {
    bucket_->write_conflicts.note_success(key_);
    return true;
  }

  // Returns false, for the caller to start again. A real conflict changes the key's version, so
  // many conflicts in a row on one version are the server's fault.
  bool report_conflict() {
    if (!bucket_->write_conflicts.exhausted(key_, began_,
                                            base() != nullptr ? base()->validators().etag : "")) {
      return false;
    }
    throw StoreError(EIO, "the server keeps refusing a conditional write whose condition holds",
                     bucket_->name(), key_);
  }

  std::shared_ptr<Bucket> bucket_;
  std::string key_;
  RetryLimit::Time began_ = std::chrono::steady_clock::now();
  // The version that the commit depends on. Nothing if the commit is not conditional, and null if
  // the key must be absent.
  std::optional<std::shared_ptr<const RemoteObject>> base_;
  // Whether an erase that is not conditional has found nothing to erase.
  mutable bool was_absent_ = false;
  std::optional<WriteHistory> write_history_;
  std::uint64_t size_ = 0;
  UploadBuffer first_batch_;
  UploadBuffer last_batch_{0};
  std::optional<MultipartUpload> upload_;
  TransactionState state_;
};

}  // namespace

std::unique_ptr<Transaction> s3_transaction(std::shared_ptr<Bucket> bucket, std::string_view key) {
  return std::make_unique<S3Transaction>(std::move(bucket), key);
}

}  // namespace blazarr::remote
