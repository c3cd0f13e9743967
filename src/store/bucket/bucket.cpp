#include "store/bucket/bucket.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/errors.h"
#include "store/key.h"

namespace blazarr::remote {
namespace {

constexpr std::string_view kBearer = "Bearer ";

std::string folder_name(const Bucket::Place& place, std::string_view folder) {
  return fmt::format("{}://{}", place.scheme, join_path(place.bucket, folder));
}

}  // namespace

Bucket::Place Bucket::Place::parse(std::string_view scheme, std::string_view text) {
  Place place = {std::string(scheme), std::string(take_until(text, '/')), {}};
  // The error does not repeat an invalid name, which may be a login. Azure has `$web` and `$root`.
  if (!is_word(place.bucket, scheme == "az" ? "-$" : "-._") || !is_valid_key(place.bucket)) {
    throw ArgumentError(scheme == "az"
                            ? "a container's name has only letters, digits and '-'"
                            : "a bucket's name has only letters, digits, '-', '.' and '_'");
  }
  if (const std::size_t query = text.find('?');
      scheme == "az" && text.find("sig=", query) != std::string_view::npos) {
    throw ArgumentError("give a shared access signature as the storage option `sas_token`");
  }
  while (!text.empty()) place.folder = join_path(place.folder, take_until(text, '/'));
  check_folder(place.folder, place.bucket);
  return place;
}

Bucket::Bucket(Place place, const RemoteOptions& options, CredentialSource source,
               std::vector<std::string> secrets)
    : Client(folder_name(place, place.folder), options),
      place_(std::move(place)),
      part_size_(options.s3.part_size),
      is_anonymous_(options.s3.anon),
      secrets_(std::move(secrets)),
      login_(std::make_shared<Login>(std::move(source))) {
  if (part_size_ < 5 * kMiB || part_size_ > kGiB) {
    throw ArgumentError("the storage option `part_size` must be from 5 MiB to 1 GiB");
  }
  for (const auto& header : options.headers) secrets_.push_back(header.second);
}

Bucket::Bucket(const Bucket& other, std::string_view folder)
    : Client(folder_name(other.place_, folder), other),
      place_{other.place_.scheme, other.place_.bucket, std::string(folder)},
      part_size_(other.part_size_),
      is_anonymous_(other.is_anonymous_),
      secrets_(other.secrets_),
      login_(other.login_) {}

std::string Bucket::prefix() const { return folder_prefix(place_.folder); }

Url Bucket::url_of(const Call& call, Url bucket) const {
  if (!call.is_for_bucket) bucket.path += '/' + percent_encode(prefix().append(call.key), "/");
  if (bucket.path.empty()) bucket.path = "/";
  bucket.query = encode_query(call.query);
  return bucket;
}

void Bucket::add_bearer_token(const Call& call, Request& request) const {
  const std::string token = login_->credentials_for(call).token;
  if (!token.empty()) request.headers["authorization"] = std::string(kBearer) + token;
}

Credentials Bucket::bearer_token_of(const Request& request) {
  const auto found = request.headers.find("authorization");
  if (found == request.headers.end() || !found->second.starts_with(kBearer)) return {};
  return {.token = found->second.substr(kBearer.size())};
}

std::string Bucket::explain(const Response& response) const {
  std::string text = Client::explain(response);
  std::vector<std::string> secrets = secrets_;
  const Credentials latest = login_->latest();
  secrets.insert(secrets.end(), {latest.key, latest.secret, latest.token});
  const std::string& message = response.error_message;
  const bool leaks_secret = std::ranges::any_of(secrets, [&](const std::string& secret) {
    return !secret.empty() && message.find(secret) != std::string::npos;
  });
  if (!message.empty() && !leaks_secret)
    text += fmt::format(" ({:.300})", message.substr(0, message.find('\n')));
  const bool is_refusal =
      response.status == 401 || response.status == 403 || response.error_code == "ResourceNotFound";
  if (is_refusal && lacks_credentials()) text += ". No credentials were found";
  return text;
}

Url parse_endpoint(std::string_view text) {
  Url url = parse_folder_url(text, "`endpoint_url`");
  if (url.login.empty() && url.query.empty()) return url;
  throw ArgumentError("`endpoint_url` cannot have a login or a query");
}

}  // namespace blazarr::remote
