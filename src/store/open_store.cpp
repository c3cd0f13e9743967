// Opens the store that an address stands for.
#include <cerrno>

#include "base/ascii.h"
#include "blazarr/archive.h"
#include "blazarr/errors.h"
#include "store/address.h"
#include "store/azure/azure_container.h"
#include "store/bucket/bucket_store.h"
#include "store/google/google_bucket.h"
#include "store/http/remote_store.h"
#include "store/icechunk/icechunk_store.h"
#include "store/icechunk/repository.h"
#include "store/reference/reference_store.h"
#include "store/s3/s3_bucket.h"
#include "store/zip/nested_zip_store.h"

namespace blazarr {
namespace {

using Step = Address::Step;

// Where the path of an address begins, and where it ends before any query.
std::pair<std::size_t, std::size_t> path_span(const Address& address) {
  const std::string& text = address.place;
  const std::size_t end = address.kind == Address::Kind::kHttp
                              ? std::min(text.find_first_of("?#"), text.size())
                              : text.size();
  return {address.is_local() ? 0 : std::min(text.find('/', text.find("://") + 3), end), end};
}

// Leaves the address of a file's folder, and returns the file's name.
std::string take_file_name(Address& address) {
  const auto [begin, end] = path_span(address);
  const std::size_t slash = std::string_view(address.place).substr(0, end).rfind('/');
  if (slash == std::string::npos || slash < begin || slash + 1 == end)
    throw ArgumentError("the address names a folder, and not a file");
  const std::string name = address.place.substr(slash + 1, end - slash - 1);
  address.place.erase(slash + 1, end - slash - 1);
  return address.kind == Address::Kind::kHttp ? remote::percent_decode(name) : name;
}

IcechunkVersion parse_version(std::string_view text) {
  if (text.starts_with("branch.")) return {.branch = std::string(text.substr(7))};
  if (text.starts_with("tag.")) return {.tag = std::string(text.substr(4))};
  return {.snapshot = std::string(text)};
}

// The address with a last step of that kind, unless it has one.
Address ending_in(Step::Kind kind, std::string_view text) {
  Address address = Address::parse(text);
  if (address.steps.empty() || address.steps.back().kind != kind)
    address.steps.push_back({.kind = kind});
  if (!address.steps.back().inside.empty())
    throw ArgumentError("a store is a whole archive: give the path inside it apart");
  return address;
}

}  // namespace

std::shared_ptr<Store> open_place(const Address& address, bool read_only,
                                  const RemoteOptions& options) {
  const auto in_bucket = [&] { return address.place.substr(address.place.find("://") + 3); };
  switch (address.kind) {
    case Address::Kind::kFolder:
      return local_store(address.place, read_only);
    case Address::Kind::kZip:
      return zip_store(address.place, read_only ? ZipMode::kRead : ZipMode::kAppend);
    case Address::Kind::kHttp:
      return remote::http_store(address.place, options);
    case Address::Kind::kS3:
      return remote::bucket_store(remote::s3_bucket(in_bucket(), options), read_only);
    case Address::Kind::kGoogle:
      return remote::bucket_store(remote::google_bucket(in_bucket(), options), read_only);
    case Address::Kind::kAzure:
      return remote::bucket_store(remote::azure_container(in_bucket(), options), read_only);
    case Address::Kind::kMemory:
      break;
  }
  throw UnsupportedError("memory:// stores are only in Python: use memory_store()");
}

std::shared_ptr<Store> open_archive(const Address& address, const RemoteOptions& options) {
  if (address.steps.empty()) throw ArgumentError("the address names no archive");
  Address root = address;
  std::string path = address.inside;
  if (root.kind != Address::Kind::kZip && address.steps[0].kind != Step::Kind::kIcechunk)
    path = take_file_name(root);
  std::shared_ptr<Store> store = open_place(root, true, options);
  // What is inside another archive has no folder that its references could name.
  std::string home = root.kind == Address::Kind::kZip ? "" : root.place;
  for (const Step& step : address.steps) {
    const auto files = [&] { return std::make_unique<ReferencedFiles>(home, options); };
    if (step.kind == Step::Kind::kZip) store = nested_zip_store(store, path);
    if (step.kind == Step::Kind::kReferences) store = open_references(*store, path, files());
    if (step.kind == Step::Kind::kIcechunk)
      store = icechunk::open_repository(store, path, parse_version(step.version), files());
    path = step.inside;
    home.clear();
  }
  return store;
}

Address with_implied_step(Address address, const RemoteOptions& options) {
  if (address.is_local() || address.kind == Address::Kind::kMemory || !address.steps.empty())
    return address;
  const auto [begin, end] = path_span(address);
  for (std::size_t at = begin; at < end;) {
    at = std::min(address.place.find('/', at + 1), end);
    const std::string start = lower_case(address.place.substr(0, at));
    const bool is_zip = start.ends_with(".zip") || start.ends_with(".ozx");
    if (!is_zip && (!start.ends_with(".json") || start.ends_with("/zarr.json"))) continue;
    Address archive = address;
    archive.place.erase(at, end - at);
    std::string inside = address.place.substr(at, end - at);
    if (address.kind == Address::Kind::kHttp) inside = remote::percent_decode(inside);
    inside = join_path(inside.erase(0, 1), std::exchange(archive.inside, {}));
    archive.steps.push_back(
        {.kind = is_zip ? Step::Kind::kZip : Step::Kind::kReferences, .inside = inside});
    try {
      Address folder = archive;
      const std::string name = take_file_name(folder);
      if (open_place(folder, true, options)->open(name)) return archive;
    } catch (const StoreError& error) {
      // The credentials may reach only the folder of that name.
      if (error.code() != EACCES) throw;
    }
  }
  return address;
}

std::optional<Address> in_repository(Address address, const RemoteOptions& options) {
  if (address.is_local() || address.kind == Address::Kind::kMemory || !address.steps.empty())
    return std::nullopt;
  std::string inside = std::exchange(address.inside, {});
  while (!icechunk::is_repository(*open_place(address, true, options))) {
    // What lies above an HTTP folder may be another site's, or take other credentials.
    if (address.kind == Address::Kind::kHttp) return std::nullopt;
    address.place.erase(address.place.find_last_not_of('/') + 1);
    if (const auto [begin, end] = path_span(address); begin == end) return std::nullopt;
    inside = join_path(take_file_name(address), inside);
  }
  address.steps.push_back({.kind = Step::Kind::kIcechunk, .inside = inside});
  return address;
}

std::shared_ptr<Store> open_store(std::string_view address, bool read_only,
                                  const RemoteOptions& options) {
  Address parsed = with_implied_step(Address::parse(address), options);
  if (parsed.kind != Address::Kind::kMemory && !path_in(parsed).empty()) {
    throw ArgumentError(
        "a store is a whole zip file or archive: give the path inside it to `Location`", {},
        path_in(parsed));
  }
  return parsed.steps.empty() ? open_place(parsed, read_only, options)
                              : open_archive(parsed, options);
}

std::shared_ptr<Store> icechunk_store(std::string_view address, const IcechunkVersion& version,
                                      const RemoteOptions& options) {
  Address parsed = ending_in(Step::Kind::kIcechunk, address);
  std::string& chosen = parsed.steps.back().version;
  for (const auto& [kind, name] :
       {std::pair("branch.", version.branch), {"tag.", version.tag}, {"", version.snapshot}}) {
    if (name.empty()) continue;
    if (!chosen.empty()) throw ArgumentError("give only one of a branch, a tag and a snapshot");
    chosen = kind + name;
  }
  return open_archive(parsed, options);
}

std::shared_ptr<Store> reference_store(std::string_view address, const RemoteOptions& options) {
  return open_archive(ending_in(Step::Kind::kReferences, address), options);
}

}  // namespace blazarr
