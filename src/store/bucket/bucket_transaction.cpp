// A value that fits in one part is one PUT. A larger one goes out while it is appended, each part
// as soon as it is full. Parts that may be rewritten wait for the commit, and so do
// all parts of a value whose condition the server takes only on a PUT.
#include "store/bucket/bucket_transaction.h"

#include <cerrno>

#include "base/arithmetic.h"
#include "runtime/settings.h"
#include "store/bucket/multipart_upload.h"
#include "store/bucket/upload_buffer.h"
#include "store/bucket/write_history.h"
#include "store/contract.h"

namespace blazarr::remote {
namespace {

// What the engine has reserved for the parts of each commit: see `commit_loop`. Further parts take
// what the budget has left.
constexpr std::uint64_t kPrepaidBytes = 32 * kMiB;

class BucketTransaction final : public Transaction {
 public:
  BucketTransaction(std::shared_ptr<Bucket> bucket, std::string_view key)
      : bucket_(std::move(bucket)), key_(key) {}

  std::shared_ptr<const Snapshot> current() override { return current_for({}); }

  std::shared_ptr<const Snapshot> current_for(FirstRead first) override {
    if (!base_) state_.run([&] { base_ = RemoteObject::open(bucket_, key_, first); });
    return *base_;
  }

  void expect_rewrite(std::uint64_t size) override {
    start_parts_ = ceil_divide(size, bucket_->part_size());
  }

  void append(ByteSpan bytes) override {
    state_.run([&] {
      size_ += bytes.size();
      while (!bytes.empty()) bytes = open_part().append(bytes);
    });
  }

  void rewrite_start(ByteSpan bytes) override {
    state_.run([&] {
      check_rewrite(bytes, size_);
      for (const auto& part : start_) bytes = part->rewrite_start(bytes);
      if (!bytes.empty())
        throw LimitError("more is rewritten than was expected", bucket_->name(), key_);
    });
  }

  bool commit() override {
    state_.end();
    const Response response =
        size_ <= bucket_->part_size() || holds_all() ? put() : complete_upload();
    if (response.ok()) return succeed();
    // 404 is for an object that has gone, or for an upload that an earlier try completed.
    const bool has_gone =
        response.key_not_found() && (base() != nullptr || (upload_ && response.is_repeat));
    if (!has_gone && !bucket_->is_conflict(response)) bucket_->fail_to("write", key_, response);
    return response.is_repeat && took_effect() ? succeed() : report_conflict();
  }

  bool commit_erase() override {
    state_.end();
    // The key was absent, and whatever is there now was written later.
    if (base_ ? base() == nullptr : was_absent_) return true;
    const Response response = bucket_->send(
        {.method = "DELETE", .key = key_, .headers = condition(WriteRequest::kDelete)});
    if (response.ok() || response.key_not_found()) return succeed();
    if (!bucket_->is_conflict(response)) bucket_->fail_to("erase", key_, response);
    return report_conflict();
  }

  bool erases_safely() const override {
    // Storing the fill value is as good as a conditional DELETE, and needs no probe of DELETE.
    if (base_) return base() == nullptr;
    if (!bucket_->may_undo_deletion()) return true;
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
  bool holds_all() const { return base_ && !bucket_->has_conditional_uploads(); }

  const RemoteObject* base() const { return base_ ? base_->get() : nullptr; }

  Headers condition(WriteRequest request) const {
    return base_ ? bucket_->condition(request, key_, base()) : Headers();
  }

  Headers object_headers() {
    return bucket_->object_headers(write_history_.emplace(base()).text());
  }

  Response put() {
    Headers headers = object_headers();
    headers.merge(bucket_->put_headers());
    headers.merge(condition(WriteRequest::kPut));
    if (last_) start_.push_back(std::move(last_));
    return bucket_->send(
        {.method = "PUT", .key = key_, .headers = std::move(headers), .body = joined_body(start_)});
  }

  MultipartUpload& upload() {
    if (upload_) return *upload_;
    // No parts are sent for an upload that could not be completed safely.
    condition(WriteRequest::kCompleteUpload);
    return upload_.emplace(*bucket_, key_, object_headers());
  }

  // The part that the next bytes go into.
  UploadBuffer& open_part() {
    if (!start_.empty() && !start_.back()->is_full()) return *start_.back();
    if (start_.size() < start_parts_ || holds_all()) return *start_.emplace_back(new_buffer());
    if (last_ && last_->is_full()) send_last();
    if (!last_) last_ = new_buffer();
    return *last_;
  }

  std::uint64_t held_bytes() const { return joined_body(start_).size; }

  void send_last() { upload().send(std::ssize(start_) + ++parts_sent_, std::move(last_)); }

  // Prefers memory, then the wait for a part in flight, and only then a temporary file.
  std::unique_ptr<UploadBuffer> new_buffer() {
    // Parts that are only held grow, so that few temporary files are open.
    const std::uint64_t size = std::max(bucket_->part_size(), holds_all() ? held_bytes() / 2 : 0);
    const std::size_t in_flight = upload_ ? upload_->parts_in_flight() : 0;
    if (in_flight > 0 && (upload_->has_finished_part() ||
                          std::cmp_greater_equal(in_flight, bucket_->concurrency()))) {
      return upload_->finish_part();
    }
    if (prepaid_ >= size || (start_.empty() && parts_sent_ == 0)) {
      const std::uint64_t prepaid = std::min(prepaid_, size);
      prepaid_ -= prepaid;
      return std::make_unique<UploadBuffer>(size, prepaid);
    }
    auto buffer = std::make_unique<UploadBuffer>(size, 0);
    return buffer->try_reserve() || in_flight == 0 ? std::move(buffer) : upload_->finish_part();
  }

  Response complete_upload() {
    if (last_) send_last();
    for (std::size_t i = 0; i < start_.size(); ++i) upload().send(i + 1, std::move(start_[i]));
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
  std::uint64_t prepaid_ = std::min(kPrepaidBytes, setting::memory() / 2);
  // The parts that wait for the commit, and how many there will be.
  std::vector<std::unique_ptr<UploadBuffer>> start_;
  std::size_t start_parts_ = 1;
  // The part after those that is being filled, and how many came between.
  std::unique_ptr<UploadBuffer> last_;
  std::int64_t parts_sent_ = 0;
  std::optional<MultipartUpload> upload_;
  TransactionState state_;
};

}  // namespace

std::unique_ptr<Transaction> bucket_transaction(std::shared_ptr<Bucket> bucket,
                                                std::string_view key) {
  return std::make_unique<BucketTransaction>(std::move(bucket), key);
}

}  // namespace blazarr::remote
