// A folder on a web server. A login or a query in its URL goes with each request.
#include "base/base64.h"
#include "blazarr/errors.h"
#include "store/http/digest.h"
#include "store/http/remote_store.h"

namespace blazarr::remote {
namespace {

class WebClient final : public Client {
 public:
  WebClient(Url folder, const RemoteOptions& options)
      : Client(folder.origin() + folder.path, options), folder_(std::move(folder)) {
    has_suffix_ranges = !folder_.host.ends_with(".blob.core.windows.net");
    // What a server sends may depend on the login, the query and the headers.
    std::string credentials = folder_.login + '\n' + folder_.query;
    for (const auto& [name, value] : options.headers) credentials += '\n' + name + ':' + value;
    identity_ =
        hex(sha256(credentials)) + '@' + folder_.origin() + percent_decode(folder_.path) + '/';
  }

  std::string identity() const override { return identity_; }

 private:
  void prepare(const Call& call, Request& request) override {
    request.url = folder_;
    request.url.path += '/' + percent_encode(call.key, "/");
    if (folder_.login.empty()) return;
    request.headers.emplace("authorization", "Basic " + to_base64(folder_.login));
  }

  Url folder_;
  std::string identity_;
};

class HttpStore final : public RemoteStore {
 public:
  using RemoteStore::RemoteStore;

  bool read_only() const override { return true; }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    throw ReadOnlyError("an HTTP store is read-only", name(), key);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, name());
    throw UnsupportedError(
        "an HTTP server cannot list what it has. A group's members can be opened by name, and "
        "listed once `consolidate_metadata` has been run on it",
        name(), folder);
  }
};

}  // namespace

std::shared_ptr<Store> http_store(std::string_view url, const RemoteOptions& options) {
  if (names_credentials(options.s3) || names_credentials(options.azure) || options.access_token ||
      !options.s3.endpoint_url.empty()) {
    throw ArgumentError("credentials and an endpoint apply only to an s3://, gs:// or az:// URL");
  }
  return std::make_shared<HttpStore>(
      std::make_shared<WebClient>(parse_folder_url(url, "the store's URL"), options));
}

}  // namespace blazarr::remote
