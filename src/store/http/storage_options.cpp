// Storage options from text, under our names and those of s3fs, gcsfs, adlfs and botocore.
#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "blazarr/remote.h"
#include "blazarr/runtime.h"

namespace blazarr {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

constexpr auto kAliases = std::to_array<Pair>({
    {"username", "key"},
    {"password", "secret"},
    {"region", "region_name"},
    {"default_block_size", "part_size"},
    {"client_kwargs.aws_access_key_id", "key"},
    {"client_kwargs.aws_secret_access_key", "secret"},
    {"client_kwargs.aws_session_token", "token"},
    {"client_kwargs.endpoint_url", "endpoint_url"},
    {"client_kwargs.region_name", "region_name"},
    {"client_kwargs.verify", "verify"},
    {"config_kwargs.connect_timeout", "connect_timeout"},
    {"config_kwargs.max_pool_connections", "concurrency"},
    {"config_kwargs.read_timeout", "read_timeout"},
    {"config_kwargs.region_name", "region_name"},
    {"config_kwargs.retries.max_attempts", "retries"},
    {"config_kwargs.s3.addressing_style", "addressing_style"},
});

// Options of fsspec and botocore that cannot change what is read or written.
constexpr auto kWithoutEffect = std::to_array<std::string_view>(
    {"asynchronous", "config_kwargs.retries.mode", "default_cache_type", "default_fill_cache",
     "skip_instance_cache", "use_listings_cache"});

constexpr auto kObjectHeaders = std::to_array<Pair>({
    {"s3_additional_kwargs.ACL", "x-amz-acl"},
    {"s3_additional_kwargs.CacheControl", "cache-control"},
    {"s3_additional_kwargs.SSEKMSKeyId", "x-amz-server-side-encryption-aws-kms-key-id"},
    {"s3_additional_kwargs.ServerSideEncryption", "x-amz-server-side-encryption"},
    {"s3_additional_kwargs.StorageClass", "x-amz-storage-class"},
});

std::optional<std::string_view> look_up(std::span<const Pair> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Pair::first);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

// An option as the user gave it. `read_as` parses its value if it has that name, and says so.
class GivenOption {
 public:
  GivenOption(std::string_view name, std::string_view value)
      : name_(name), canonical_name_(look_up(kAliases, name).value_or(name)), value_(value) {}

  template <class T>
  bool read_as(std::string_view name, T& into) const {
    if (canonical_name_ == name) parse(into);
    return canonical_name_ == name;
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    throw ArgumentError(fmt::format("the storage option `{}` must be {}", name_, expected));
  }

 private:
  void parse(std::string& text) const { text = value_; }

  void parse(bool& flag) const {
    const std::string word = lower_case(value_);
    flag = word == "true" || word == "1";
    if (!flag && word != "false" && word != "0") refuse("true or false");
  }

  void parse(int& count) const {
    const std::optional<int> number = parse_number<int>(value_);
    if (!number) refuse("a whole number");
    count = *number;
  }

  void parse(std::chrono::duration<double>& time) const {
    const std::optional<double> seconds = parse_number<double>(value_);
    if (!seconds) refuse("a number of seconds");
    time = std::chrono::duration<double>(*seconds);
  }

  void parse(std::uint64_t& size) const {
    try {
      size = parse_size(value_);
    } catch (const ArgumentError&) {
      refuse("a size, such as 16MiB");
    }
  }

  std::string_view name_, canonical_name_, value_;
};

bool set_s3_option(S3Options& s3, const GivenOption& given) {
  if (std::string style; given.read_as("addressing_style", style)) {
    if (style != "auto" && style != "path" && style != "virtual") {
      given.refuse("auto, path or virtual");
    }
    s3.virtual_host = style == "auto" ? std::nullopt : std::optional(style == "virtual");
    return true;
  }
  return given.read_as("anon", s3.anon) || given.read_as("key", s3.key) ||
         given.read_as("secret", s3.secret) || given.read_as("token", s3.token) ||
         given.read_as("profile", s3.profile) || given.read_as("endpoint_url", s3.endpoint_url) ||
         given.read_as("region_name", s3.region_name) ||
         given.read_as("requester_pays", s3.requester_pays) ||
         given.read_as("unsafe_writes", s3.unsafe_writes) ||
         given.read_as("part_size", s3.part_size);
}

bool set_azure_option(AzureOptions& azure, const GivenOption& given) {
  return given.read_as("account_name", azure.account_name) ||
         given.read_as("account_key", azure.account_key) ||
         given.read_as("sas_token", azure.sas_token) ||
         given.read_as("connection_string", azure.connection_string) ||
         given.read_as("tenant_id", azure.tenant_id) ||
         given.read_as("client_id", azure.client_id) ||
         given.read_as("client_secret", azure.client_secret);
}

}  // namespace

void RemoteOptions::set(std::string_view name, std::string_view value) {
  const GivenOption given(name, value);
  for (const std::string_view prefix : {"headers.", "client_kwargs.headers."}) {
    if (!name.starts_with(prefix)) continue;
    headers[std::string(name.substr(prefix.size()))] = value;
    return;
  }
  if (const auto header = look_up(kObjectHeaders, name)) {
    s3.object_headers[std::string(*header)] = value;
  } else if (name == "allow") {
    allow.push_back({std::string(value)});
  } else if (given.read_as("timeout", read_timeout)) {
    connect_timeout = read_timeout;
  } else if (given.read_as("verify", verify)) {
    if (lower_case(verify) == "true") verify.clear();
    if (lower_case(verify) == "false") {
      given.refuse("the path of the certificates to trust: TLS is always verified");
    }
  } else if (!given.read_as("concurrency", concurrency) &&
             !given.read_as("connect_timeout", connect_timeout) &&
             !given.read_as("read_timeout", read_timeout) && !given.read_as("retries", retries) &&
             !given.read_as("forbidden_is_missing", forbidden_is_missing) &&
             !set_s3_option(s3, given) && !set_azure_option(azure, given) &&
             !given.read_as("project", google.project) &&
             std::ranges::find(kWithoutEffect, name) == kWithoutEffect.end()) {
    throw ArgumentError(fmt::format("there is no storage option `{}`", name));
  }
}

}  // namespace blazarr
