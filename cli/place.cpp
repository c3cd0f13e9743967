#include "place.h"

#include <fmt/format.h>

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

// Where the name of a zip file ends in a path that may go on inside it.
std::optional<std::size_t> end_of_zip(const std::string& path) {
  constexpr std::string_view kSuffix = ".zip/";
  const std::string whole = path + '/';
  for (std::size_t at = 0; (at = whole.find(kSuffix, at)) != std::string::npos;) {
    at += kSuffix.size() - 1;
    std::error_code ignored;
    if (!fs::is_directory(path.substr(0, at), ignored)) return at;
  }
  return {};
}

Location open_place(const std::string& address, const std::vector<std::string>& storage_options,
                    bool read_only) {
  if (address.empty()) throw ArgumentError("a store's path cannot be empty");
  const RemoteOptions options = parse_options(storage_options);
  if (is_url(address)) return open_store(address, read_only, options);
  const std::optional<std::size_t> zip_end = end_of_zip(address);
  const std::size_t end = zip_end.value_or(address.size());
  const std::string file = address.substr(0, end);
  std::error_code error;
  if (read_only && fs::symlink_status(file, error).type() == fs::file_type::not_found) {
    throw NodeNotFoundError(fmt::format("'{}': there is no such file or folder", file));
  }
  if (zip_end && read_only) return {fs::path(file), address.substr(end)};
  return {open_store(file, read_only), address.substr(end)};
}

}  // namespace

Location open_source(const Common& common) {
  return open_place(common.store, common.storage_options, true);
}

Location open_target(const std::string& address, const std::vector<std::string>& storage_options) {
  return open_place(address, storage_options, false);
}

std::string shown_name(const Common& common, const Store& store) {
  return is_url(common.store) ? store.name() : common.store;
}

Array open_one_array(const Common& common) {
  const Location place = open_source(common);
  const Node node = open(place, {.use_consolidated = false});
  if (const Array* array = std::get_if<Array>(&node)) return *array;
  throw ArgumentError(fmt::format("'{}' is a group: add the path of one of its arrays",
                                  shown_name(common, *place.store)));
}

}  // namespace blazarr::cli
