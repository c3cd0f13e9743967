#include "location.h"

#include <fmt/format.h>

#include "blazarr/address.h"
#include "blazarr/archive.h"
#include "blazarr/remote.h"

namespace blazarr::cli {
namespace {

namespace fs = std::filesystem;

RemoteOptions parse_options(const std::vector<std::string>& storage_options) {
  RemoteOptions options;
  for (const std::string_view option : storage_options) {
    const std::size_t equals = option.find('=');
    if (equals == std::string_view::npos) throw ArgumentError("a store's option is NAME=VALUE");
    options.set(option.substr(0, equals), option.substr(equals + 1));
  }
  return options;
}

}  // namespace

Location open_location(const std::string& address, const std::vector<std::string>& storage_options,
                       bool read_only) {
  if (address.empty()) throw ArgumentError("a store's path cannot be empty");
  const RemoteOptions options = parse_options(storage_options);
  Address parsed = with_implied_step(Address::parse(address), options);
  parsed = in_repository(parsed, options).value_or(parsed);
  if (parsed.zarr_format == 2 && !read_only)
    throw ArgumentError("use --zarr-format 2 in place of `zarr2:`");
  if (!parsed.steps.empty()) return {open_archive(parsed, options), parsed.steps.back().inside};
  if (!parsed.is_local()) return {open_store(parsed.place, read_only, options), parsed.inside};
  std::error_code error;
  if (read_only && fs::symlink_status(parsed.place, error).type() == fs::file_type::not_found) {
    const bool is_zip = parsed.kind == Address::Kind::kZip;
    throw NodeNotFoundError(
        fmt::format("'{}': there is no such file or folder", is_zip ? parsed.place : address));
  }
  if (parsed.kind == Address::Kind::kFolder)
    return {local_store(parsed.place, read_only), parsed.inside};
  const auto to_read = [&] { return Location(parsed.place + "|zip:", parsed.inside); };
  if (read_only) return to_read();
  // A path may leave out the file's top folder.
  const bool has_members = fs::file_size(parsed.place, error) > 0 && !error;
  return {zip_store(parsed.place, ZipMode::kAppend), has_members ? to_read().path : parsed.inside};
}

Location open_source(const CommonArguments& common) {
  std::vector<std::string> options = common.storage_options;
  for (const std::string& prefix : common.allow) options.push_back("allow=" + prefix);
  return open_location(common.store, options, true);
}

std::string shown_name(const CommonArguments& common, const Store& store) {
  return common.store.find("://") != std::string::npos ? store.name() : common.store;
}

Array open_one_array(const CommonArguments& common) {
  const Location location = open_source(common);
  const Node node = open(location, {.use_consolidated = false});
  if (const Array* array = std::get_if<Array>(&node)) return *array;
  throw ArgumentError(fmt::format("'{}' is a group: add the path of one of its arrays",
                                  shown_name(common, *location.store)));
}

}  // namespace blazarr::cli
