#include "store/local/local_transaction.h"

#include "runtime/settings.h"
#include "store/contract.h"
#include "store/local/claim.h"
#include "store/local/draft.h"
#include "store/local/folder.h"
#include "store/local/work_files.h"

namespace blazarr {
namespace {

class LocalTransaction final : public Transaction, public WritesFile {
 public:
  LocalTransaction(const FileContext& context, std::atomic<bool>& has_links)
      : key_(context), has_links_(has_links) {}

  void set_contents(Contents contents) override { contents_ = contents; }

  std::shared_ptr<const Snapshot> current() override {
    if (is_conditional_) return old_;
    state_.run([&] {
      if (may_draft() && !cached_status_of(key_)) return;
      take_claim(/*carries_old=*/contents_ == Contents::kMergedChunks);
      old_ = KeptFile::open_under_claim(key_.context());
    });
    is_conditional_ = true;
    return old_;
  }

  void append(ByteSpan bytes) override {
    state_.run([&] { file().write(size_, bytes); });
    size_ += bytes.size();
  }

  bool append_with(std::uint64_t size, FunctionRef<bool(int, std::uint64_t)> write) override {
    bool written = false;
    state_.run([&] { written = write(file().descriptor(), size_); });
    if (written) size_ += size;
    return written;
  }

  void rewrite_start(ByteSpan bytes) override {
    state_.run([&] {
      check_rewrite(bytes, size_);
      file().write(0, bytes);
    });
  }

  bool commit() override {
    state_.end();
    NewFile& written = file();
    return end(claim_ ? publish(*claim_) : publish_draft(written));
  }

  bool commit_erase() override {
    state_.end();
    draft_.reset();
    if (!old_) {
      claim_.reset();
      const std::optional<FileStatus> status = status_of(key_);
      if (!status || is_conditional_) return !status;
      const Mount mount = key_.context().system->mount_of(*status, -1, key_.path().c_str());
      // An unclaimed erase that fails is repeated under a claim, so it may take effect twice. Only
      // chunks risk that: the second time could erase a document that another writer has created.
      const bool is_chunk = contents_ != Contents::kDocument;
      if (is_chunk && mount.is_coherent() && try_erase_unclaimed(key_)) return end(true);
    }
    close_old();
    return end((claim_ ? *claim_ : take_claim(false)).erase());
  }

 private:
  bool may_draft() const {
    return contents_ != Contents::kDocument && has_links_.load(std::memory_order_relaxed);
  }

  bool always_syncs() const {
    return durable_ || contents_ == Contents::kDocument || contents_ == Contents::kCountedChunks;
  }

  Claim& take_claim(bool carries_old) {
    return claim_.emplace(
        key_, Claim::Options{.syncs = always_syncs() || carries_old, .durable = durable_});
  }

  NewFile& file() {
    if (!claim_ && !draft_ && may_draft()) draft_.emplace(key_, always_syncs(), durable_);
    if (NewFile* const drafted = draft_ ? draft_->file() : nullptr) return *drafted;
    return (claim_ ? *claim_ : take_claim(false)).file();
  }

  // NFS replaces a file that is open in two steps, between which the key is absent.
  void close_old() {
    if (old_ && !old_->may_be_kept()) old_->close();
  }

  bool publish(Claim& claim) {
    close_old();
    if (is_conditional_) return old_ ? claim.replace() : claim.create();
    // `create` saves an absent key the sync that a replacement needs.
    return cached_status_of(key_) ? claim.replace() : claim.create();
  }

  bool publish_draft(NewFile& drafted) {
    if (!drafted.finish(false)) return false;
    const Draft::Outcome outcome = draft_->publish(/*may_replace=*/!is_conditional_);
    if (outcome == Draft::Outcome::kPublished) return true;
    if (outcome == Draft::Outcome::kNoLinks) has_links_ = false;
    Claim& claim = take_claim(false);
    if (names_file(key_.context(), key_.path(), drafted.status(), drafted.mount())) return true;
    if (is_conditional_ && cached_status_of(key_)) return false;
    claim.file().copy_from(drafted);
    return publish(claim);
  }

  bool end(bool is_committed) {
    claim_.reset();
    draft_.reset();
    if (is_committed && durable_) sync_folders_above(key_.context(), key_.path());
    return is_committed;
  }

  KeyPath key_;
  std::atomic<bool>& has_links_;
  // The setting is taken from the thread that began the transaction, since any thread may append.
  bool durable_ = setting::durable();
  Contents contents_ = Contents::kDocument;
  bool is_conditional_ = false;
  std::shared_ptr<KeptFile> old_;
  std::optional<Draft> draft_;
  std::optional<Claim> claim_;
  std::uint64_t size_ = 0;
  TransactionState state_;
};

}  // namespace

std::unique_ptr<Transaction> local_transaction(const FileContext& context,
                                               std::atomic<bool>& has_links) {
  return std::make_unique<LocalTransaction>(context, has_links);
}

}  // namespace blazarr
