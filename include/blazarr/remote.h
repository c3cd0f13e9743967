// Stores on a network: HTTP, S3, Google Cloud Storage and Azure Blob Storage.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "blazarr/store.h"

namespace blazarr {

struct S3Credentials {
  std::string key = {};
  std::string secret = {};
  std::string token = {};
  std::optional<std::chrono::system_clock::time_point> expiry = {};
};

/// An OAuth token for Google or Azure.
struct AccessToken {
  std::string token = {};
  std::optional<std::chrono::system_clock::time_point> expiry = {};
};

/// What is left empty comes from the AWS environment variables, and then from the profile files.
/// `anon`, `endpoint_url` and `part_size` apply to the other clouds too.
struct S3Options {
  /// Sends no credentials, whatever the environment has.
  bool anon = false;
  std::string key = {};
  std::string secret = {};
  std::string token = {};
  std::string profile = {};
  /// Called on any thread: at first, before the credentials expire, and when they are refused.
  std::function<S3Credentials()> credentials = {};
  std::string endpoint_url = {};
  std::string region_name = {};
  /// Whether the bucket is named in the host or in the path. By default, in the host only on AWS.
  std::optional<bool> virtual_host = {};
  bool requester_pays = false;
  /// Goes on writing where the server does not keep the conditions of writes. Writers that share a
  /// chunk, a shard or metadata can then undo each other's changes.
  bool unsafe_writes = false;
  /// A larger value is uploaded in parts of this size, from 5 MiB to 1 GiB.
  std::uint64_t part_size = std::uint64_t{8} << 20U;
  /// Sent only when an object is made, such as `x-amz-storage-class`.
  std::map<std::string, std::string> object_headers = {};
};

struct GoogleOptions {
  /// The path or the JSON of a credentials file. By default, the application default credentials.
  std::string credentials = {};
  /// The project that pays for requests, with `requester_pays`.
  std::string project = {};
};

/// What is left empty comes from the `AZURE_` environment variables.
struct AzureOptions {
  std::string account_name = {};
  std::string account_key = {};
  std::string sas_token = {};
  std::string connection_string = {};
  /// A service principal.
  std::string tenant_id = {};
  std::string client_id = {};
  std::string client_secret = {};
};

struct RemoteOptions;

/// A folder or URL, below which references may lead.
struct AllowedPrefix {
  std::string prefix;
  /// The options for requests there, and only there. Null stands for the defaults.
  std::shared_ptr<const RemoteOptions> options = {};
};

struct BLAZARR_API RemoteOptions {
  /// Sent with each request, but not after a redirect to another host.
  std::map<std::string, std::string> headers = {};
  /// The most requests in flight. Within it, their number adapts to the link.
  int concurrency = 256;
  std::chrono::duration<double> connect_timeout = std::chrono::seconds(10);
  /// How long a request may go without sending or receiving anything.
  std::chrono::duration<double> read_timeout = std::chrono::seconds(30);
  /// How often a request is repeated after a failure that may pass.
  int retries = 6;
  /// Takes 403 for an absent key, which is S3's answer to those who may not list the bucket.
  bool forbidden_is_missing = false;
  /// A file or folder of certificates to trust in place of the system's.
  std::string verify = {};
  S3Options s3 = {};
  GoogleOptions google = {};
  AzureOptions azure = {};
  /// For Google and Azure, what `S3Options::credentials` is for S3.
  std::function<AccessToken()> access_token = {};
  /// If given, it is called with the URL of each redirect, and may throw to refuse it.
  std::function<void(std::string_view url)> check_redirect = {};
  /// For a repository or references: where else they may lead. `set("allow", prefix)` adds one.
  std::vector<AllowedPrefix> allow = {};

  /// Sets an option from text, such as `set("anon", "true")` or `set("headers.Accept", "*/*")`. The
  /// names are those of Python's `storage_options`, with a dot for each level of nesting.
  /// Throws `ArgumentError`, which never repeats the value.
  void set(std::string_view name, std::string_view value);
};

/// Whether `address` starts with a scheme and `://`.
BLAZARR_API bool is_url(std::string_view address);

/// The store at a folder, a zip file or a URL, as `Address::parse` takes them.
/// A local zip file's writes count once it is closed. `http(s)://` and all other archives are
/// read-only. `options` apply only to remote stores, which make no request until they are used.
BLAZARR_API std::shared_ptr<Store> open_store(std::string_view address, bool read_only = false,
                                              const RemoteOptions& options = {});

}  // namespace blazarr
