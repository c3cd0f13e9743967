// Lists, moves and erases the keys of a bucket. The clouds allow names that are not valid keys,
// such as the "a/" that stands for a folder. Listings leave them out, and `erase_folder` erases
// them too.
#include "store/bucket/bucket_store.h"

#include <algorithm>
#include <cerrno>

#include "base/function_ref.h"
#include "runtime/parallel.h"
#include "store/bucket/bucket_transaction.h"
#include "store/bucket/write_history.h"
#include "store/contract.h"
#include "store/http/remote_store.h"
#include "store/io_scheduler.h"
#include "store/s3/condition_probe.h"

namespace blazarr::remote {
namespace {

bool is_listed(std::string_view key) { return is_valid_key(key) && !is_probe_key(key); }

class BucketStore final : public RemoteStore {
 public:
  BucketStore(const std::shared_ptr<Bucket>& bucket, bool read_only)
      : RemoteStore(bucket), bucket_(bucket), read_only_(read_only) {}

  bool read_only() const override { return read_only_; }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_key(key, name());
    check_writable(*this, key);
    return bucket_transaction(bucket_, key);
  }

  void check_conditional_writes(std::string_view key) override {
    check_key(key, name());
    check_writable(*this, key);
    bucket_->check_conditions(key);
  }

  FolderListing list_folder(std::string_view folder) override {
    FolderListing all;
    for_each_page(folder, false, [&](const FolderListing& page) {
      std::ranges::copy_if(page.keys, std::back_inserter(all.keys), is_listed);
      for (const std::string& inner : page.folders) {
        if (is_valid_key(parent_of(inner))) all.folders.emplace_back(parent_of(inner));
      }
    });
    return all;
  }

  void list(std::string_view folder, const std::function<void(std::string_view)>& visit) override {
    for_each_page(folder, true, [&](const FolderListing& page) {
      for (const std::string& key : page.keys) {
        if (is_listed(key)) visit(key);
      }
    });
  }

  void erase_folder(std::string_view folder) override {
    check_writable(*this, folder);
    for_each_page(folder, true, [&](const FolderListing& page) {
      std::vector<std::string> keys = page.keys;
      for (std::string& key : keys) key.insert(0, folder_prefix(folder));
      erase_one_by_one(bucket_->erase_together(folder, std::move(keys)));
    });
  }

  void move(std::string_view from, std::string_view to) override {
    check_key(from, name());
    check_key(to, name());
    check_writable(*this, to);
    // The source's write history is that of another key. If the server makes no copy, as S3 of over
    // 5 GB, one through this process either succeeds or gives a better error.
    if (bucket_->copy(from, to, bucket_->object_headers(WriteHistory(nullptr).text()))) {
      erase(from);
    } else {
      Store::move(from, to);
    }
  }

  std::optional<Parent> parent() const override {
    const std::string prefix = bucket_->prefix();
    if (read_only_ || prefix.empty()) return std::nullopt;
    const std::string_view folder = parent_of(prefix);
    const std::string_view above = parent_of(folder);
    return Parent{.store = std::make_shared<BucketStore>(bucket_->at(above), false),
                  .name = std::string(folder.substr(folder_prefix(above).size()))};
  }

 private:
  // Calls `use` with each page of a listing. The names are relative to `folder`, and the names of
  // folders end in `/`.
  void for_each_page(std::string_view folder, bool recursive,
                     FunctionRef<void(const FolderListing&)> use) {
    check_folder(folder, name());
    const std::string prefix = bucket_->prefix() + folder_prefix(folder);
    for (std::string from;; checkpoint()) {
      Bucket::Page page = bucket_->list_page(folder, recursive, from);
      for (auto* names : {&page.names.keys, &page.names.folders}) {
        for (std::string& text : *names) {
          if (!text.starts_with(prefix)) refuse_listing(folder, "has a key of another folder");
          text.erase(0, prefix.size());
        }
      }
      use(page.names);
      if (!page.next) return;
      if (page.next->empty() || std::exchange(from, *page.next) == *page.next) {
        refuse_listing(folder, "is cut short, and does not say where it goes on");
      }
    }
  }

  [[noreturn]] void refuse_listing(std::string_view folder, const std::string& fault) const {
    throw StoreError(EIO, "the server's listing " + fault, name(), folder);
  }

  void erase_one_by_one(const std::vector<std::string>& keys) {
    IoScheduler(*this).for_each(std::ssize(keys), [&](std::int64_t i) {
      while (!bucket_transaction(bucket_, keys[i])->commit_erase()) checkpoint();
    });
  }

  std::shared_ptr<Bucket> bucket_;
  bool read_only_;
};

}  // namespace

std::shared_ptr<Store> bucket_store(const std::shared_ptr<Bucket>& bucket, bool read_only) {
  return std::make_shared<BucketStore>(bucket, read_only);
}

}  // namespace blazarr::remote
