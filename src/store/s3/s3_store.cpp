// Lists, moves and erases the keys of a bucket. S3 allows names that are not valid keys, such as
// the "a/" that stands for a folder. Listings leave them out, and `erase_folder` erases them too.
#include "store/s3/s3_store.h"

#include <algorithm>
#include <cerrno>

#include "base/base64.h"
#include "base/function_ref.h"
#include "runtime/parallel.h"
#include "store/contract.h"
#include "store/http/digest.h"
#include "store/http/remote_store.h"
#include "store/http/xml.h"
#include "store/io_scheduler.h"
#include "store/s3/aws_settings.h"
#include "store/s3/conditional_write.h"
#include "store/s3/s3_transaction.h"
#include "store/s3/write_history.h"

namespace blazarr::remote {
namespace {

bool is_listed(std::string_view key) { return is_valid_key(key) && !is_probe_key(key); }

class S3Store final : public RemoteStore {
 public:
  S3Store(const std::shared_ptr<Bucket>& bucket, bool read_only)
      : RemoteStore(bucket), bucket_(bucket), read_only_(read_only) {}

  bool read_only() const override { return read_only_; }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_key(key, name());
    check_writable(*this, key);
    return s3_transaction(bucket_, key);
  }

  void check_conditional_writes(std::string_view key) override {
    check_key(key, name());
    check_writable(*this, key);
    check_conditions(*bucket_, key);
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
      erase_one_by_one(erase_together(folder, keys));
    });
  }

  void move(std::string_view from, std::string_view to) override {
    check_key(from, name());
    check_key(to, name());
    check_writable(*this, to);
    if (copy_on_server(from, to)) {
      erase(from);
    } else {
      Store::move(from, to);
    }
  }

  std::optional<Parent> parent() const override {
    if (read_only_ || bucket_->prefix().empty()) return std::nullopt;
    const std::string_view folder = parent_of(bucket_->prefix());
    const std::string_view above = parent_of(folder);
    return Parent{
        .store = std::make_shared<S3Store>(std::make_shared<Bucket>(*bucket_, above), false),
        .name = std::string(folder.substr(folder_prefix(above).size()))};
  }

 private:
  // Returns false if the server does not make the copy, as for a value of over 5 GB. Whatever the
  // reason, a copy through this process then either succeeds or gives a better error.
  bool copy_on_server(std::string_view from, std::string_view to) {
    Headers headers = bucket_->object_headers();
    headers["x-amz-copy-source"] = bucket_->copy_source(from);
    // The source's write history is that of another key.
    headers["x-amz-metadata-directive"] = "REPLACE";
    headers[std::string(kWriteHistoryHeader)] = WriteHistory(nullptr).text();
    const Response response =
        bucket_->send({.method = "PUT", .key = to, .headers = std::move(headers)});
    // A server that knows no copies answers 200 too, for having stored an empty value.
    return response.ok() && Xml(response.text).root() == "CopyObjectResult";
  }

  // Calls `use` with each page of a listing. The names are relative to `folder`, and the names of
  // folders end in `/`.
  void for_each_page(std::string_view folder, bool recursive,
                     FunctionRef<void(const FolderListing&)> use) {
    check_folder(folder, name());
    const std::string prefix = bucket_->prefix() + folder_prefix(folder);
    Call call = {.key = folder,
                 .is_for_bucket = true,
                 .query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", prefix}},
                 .result = "ListBucketResult"};
    if (!recursive) call.query["delimiter"] = "/";
    for (;; checkpoint()) {
      const Xml page(bucket_->send_or_fail("list", call).text);
      const bool is_encoded = page.text("EncodingType") == "url";
      const auto names = [&](const char* child, const char* field) {
        std::vector<std::string> found = page.texts(child, field);
        for (std::string& text : found) {
          if (is_encoded) std::ranges::replace(text, '+', ' ');
          if (is_encoded) text = percent_decode(text);
          if (!text.starts_with(prefix)) refuse_listing(folder, "has a key of another folder");
          text.erase(0, prefix.size());
        }
        return found;
      };
      use({.keys = names("Contents", "Key"), .folders = names("CommonPrefixes", "Prefix")});
      if (page.text("IsTruncated") != "true") return;
      const std::string next = page.text("NextContinuationToken");
      if (next.empty() || std::exchange(call.query["continuation-token"], next) == next) {
        refuse_listing(folder, "is cut short, and does not say where it goes on");
      }
    }
  }

  [[noreturn]] void refuse_listing(std::string_view folder, const std::string& fault) const {
    throw StoreError(EIO, "the server's listing " + fault, name(), folder);
  }

  // Erases a page of keys with one request. Returns the keys that may still exist.
  std::vector<std::string> erase_together(std::string_view folder,
                                          const std::vector<std::string>& keys) {
    std::vector<std::string> left;
    std::string xml = "<Delete><Quiet>true</Quiet>";
    for (const std::string& key : keys) {
      if (const std::string whole = bucket_->prefix() + key; fits_in_xml(whole)) {
        xml += "<Object>" + xml_element("Key", whole) + "</Object>";
      } else {
        left.push_back(key);
      }
    }
    if (left.size() == keys.size()) return left;
    xml += "</Delete>";
    const Response response = bucket_->send({.method = "POST",
                                             .key = folder,
                                             .is_for_bucket = true,
                                             .query = {{"delete", ""}},
                                             .headers = {{"content-md5", to_base64(md5(xml))}},
                                             .body = Body::of(xml),
                                             .result = "DeleteResult"});
    // Not every server has this request, and a DELETE of each key gives a better error.
    return response.ok() && Xml(response.text).texts("Error", "Key").empty() ? left : keys;
  }

  void erase_one_by_one(const std::vector<std::string>& keys) {
    IoScheduler(*this).for_each(std::ssize(keys), [&](std::int64_t i) {
      while (!s3_transaction(bucket_, keys[i])->commit_erase()) checkpoint();
    });
  }

  std::shared_ptr<Bucket> bucket_;
  bool read_only_;
};

}  // namespace

std::shared_ptr<Store> s3_store(std::string_view place, bool read_only,
                                const RemoteOptions& options) {
  return std::make_shared<S3Store>(
      std::make_shared<Bucket>("s3", place, with_aws_settings(options)), read_only);
}

std::shared_ptr<Store> google_store(std::string_view place, const RemoteOptions& options) {
  return std::make_shared<S3Store>(
      std::make_shared<Bucket>("gs", place, with_google_settings(options)), true);
}

}  // namespace blazarr::remote
