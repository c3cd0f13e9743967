// The one parser of addresses, for C++, Python and the program.
#include "store/address.h"

#include <fmt/format.h>

#include <array>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/paths.h"
#include "os/process.h"
#include "store/http/url.h"
#include "store/key.h"
#include "store/local/file_kind.h"

namespace blazarr {
namespace {

namespace fs = std::filesystem;
using enum Address::Kind;

using StepKind = Address::Step::Kind;

// Recognizes fsspec's `zip::s3://` and `zip://a::b.zip`.
bool is_chained(std::string_view text) {
  if (is_url(text)) text = text.substr(0, text.find('?'));
  for (std::size_t at = 0; (at = text.find("::", at)) != std::string_view::npos; at += 2) {
    if (is_word(text.substr(0, at), "+-") || is_url(text.substr(at + 2))) return true;
  }
  return scheme_of(text) == "zip" && text.find("::") != std::string_view::npos;
}

[[noreturn]] void refuse_chain(std::string_view text) {
  const std::string first = scheme_of(text);
  std::string_view remedy = "pass a store object of zarr-python";
  if (first == "zip") remedy = "for 'zip://inner::URL', write 'URL|zip:inner'";
  if (first == "reference") remedy = "give the address of the references themselves";
  if (first.ends_with("cache"))
    remedy = "give the URL itself, with cache=blazarr.Cache(size, folder=..., folder_size=...)";
  throw UnsupportedError(fmt::format("fsspec's chained URLs are not supported: {}", remedy));
}

// Where the steps of a URL pipeline begin. A `|` may also be part of a name.
std::size_t find_pipeline(std::string_view text) {
  for (std::size_t at = 0; (at = text.find('|', at)) != std::string_view::npos; ++at) {
    std::string_view rest = text.substr(at + 1);
    const std::string step = lower_case(take_until(rest, '|'));
    const bool is_known =
        std::ranges::count(std::array{"zip", "icechunk", "zarr", "zarr2", "zarr3"},
                           step.substr(0, step.find(':'))) > 0;
    // In a query, only what looks like a misspelt step is taken for one.
    const bool may_be_step = at < text.find('?') || (is_url(step) && !step.starts_with("http"));
    if (is_known || (!scheme_of(step).empty() && may_be_step)) return at;
  }
  return std::string_view::npos;
}

std::string without_outer_slashes(std::string_view path) {
  std::string joined;
  while (!path.empty()) joined = join_path(joined, take_until(path, '/'));
  return joined;
}

void add_step(Address& address, std::string_view body) {
  const std::string name = lower_case(take_until(body, ':'));
  if (name == "zarr" || name == "zarr2" || name == "zarr3") {
    if (name != "zarr") address.zarr_format = name.back() - '0';
    path_in(address) = join_path(path_in(address), without_outer_slashes(body));
  } else if (name == "zip" && address.kind == kFolder && address.steps.empty()) {
    address.kind = kZip;
    address.inside = without_outer_slashes(body);
  } else if (name == "zip") {
    address.steps.push_back({.inside = without_outer_slashes(body)});
  } else if (name == "icechunk") {
    std::string version;
    if (body.starts_with("//"))
      version = remote::percent_decode(take_until(body = body.substr(2), '/'));
    address.steps.push_back({StepKind::kIcechunk, version, without_outer_slashes(body)});
  } else {
    throw UnsupportedError("a step of a URL pipeline is zip:, icechunk:, zarr:, zarr2: or zarr3:");
  }
}

// Expands `~` and `~user` as a shell does: an unknown user's name stays as it is.
std::string expand_home(std::string_view path) {
  if (!path.starts_with('~')) return std::string(path);
  const std::size_t end = std::min(path.find('/'), path.size());
  const std::string user(path.substr(1, end - 1));
  std::string home = user.empty() ? environment("HOME") : "";
  if (home.empty()) {
    const std::optional<std::string> found = home_folder(user);
    if (!found && !user.empty()) return std::string(path);
    if (!found) throw ArgumentError("'~' has no meaning, since HOME is not set");
    home = *found;
  }
  return home.append(path.substr(end));
}

bool is_this_host(const std::string& host) {
  return host.empty() || host == "localhost" || host == "127.0.0.1" ||
         host == lower_case(host_name());
}

// `rest` follows "file:". Many programs put a relative path after "file://", or encode nothing.
std::string path_of_file_url(std::string_view rest) {
  if (rest.starts_with("//")) {
    rest.remove_prefix(2);
    const std::string_view host = rest.substr(0, rest.find('/'));
    if (is_this_host(lower_case(host))) {
      rest.remove_prefix(host.size());
    } else if (rest.find_first_not_of('/', host.size()) != std::string_view::npos &&
               !name_exists(expand_home(remote::percent_decode(host)))) {
      throw ArgumentError(
          "this file: URL names another host, or a folder that is not in the working folder. An "
          "absolute path follows three slashes: file:///data/a.zarr");
    }
  }
  // netCDF adds "#mode=" to the URL of a folder that holds Zarr.
  if (!name_exists(expand_home(rest))) rest = rest.substr(0, rest.find("#mode="));
  std::string literal = expand_home(rest);
  std::string decoded = expand_home(remote::percent_decode(rest));
  // The part that exists tells whether a '%' belongs to the name.
  for (fs::path plain = decoded, raw = literal; plain != raw && !name_exists(plain);
       plain = plain.parent_path(), raw = raw.parent_path()) {
    if (name_exists(raw)) return literal;
    if (!raw.has_relative_path()) break;
  }
  return decoded;
}

void refuse_url(std::string_view text) {
  const std::string scheme = scheme_of(text);
  if (is_chained(text)) refuse_chain(text);
  if (find_pipeline(text) != std::string_view::npos)
    throw UnsupportedError("a local path is needed here, and not a URL pipeline");
  if (is_url(text)) {
    throw UnsupportedError(
        kind_of_scheme(scheme)
            ? fmt::format("a local path is needed here, and not a {}:// URL", scheme)
            : fmt::format(
                  "{}:// stores are not supported: pass a store object of zarr-python for one",
                  scheme));
  }
  const bool has_slash = !scheme.empty() && text.substr(scheme.size() + 1).starts_with('/');
  if (has_slash || kind_of_scheme(scheme) || text.find("://") != std::string_view::npos) {
    throw UnsupportedError(
        "this looks like a URL, but does not start with a scheme and '://'. A path object drops "
        "one of the slashes, so give a URL as a string. For a folder of that name, start with "
        "'./'");
  }
}

bool has_zip_suffix(std::string_view path) {
  const std::string lower = lower_case(path);
  return lower.ends_with(".zip") || lower.ends_with(".ozx");
}

// Other formats are zip files too, such as `.npz`, and must not be written into.
bool is_zipped_zarr(const std::string& file) {
  if (kind_of_file(file) != FileKind::kZip) return false;
  bool found = false;
  zip_store(file)->list("", [&](std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    found = found || name == "zarr.json" || name == ".zarray" || name == ".zgroup";
  });
  return found;
}

bool is_repository_folder(const std::string& folder) {
  return path_type(folder + "/snapshots") == PathType::directory &&
         (path_type(folder + "/repo") == PathType::regular ||
          path_exists(folder + "/refs/branch.main"));
}

// A repository's nodes are not folders, and neither are those of references.
std::optional<Address> archive_on(const std::string& path) {
  std::string_view part = path;
  PathType type = path_type(part);
  while (type == PathType::not_found && !part.empty()) type = path_type(part = parent_of(part));
  const std::string place(part);
  const std::string_view name = part.substr(part.rfind('/') + 1);
  const bool is_repository = type == PathType::directory && is_repository_folder(place);
  if (!is_repository && (type != PathType::regular || name == "zarr.json" ||
                         name.starts_with(".z") || kind_of_file(place) != FileKind::kKerchunk)) {
    return std::nullopt;
  }
  return Address{.place = place,
                 .steps = {{.kind = is_repository ? StepKind::kIcechunk : StepKind::kReferences,
                            .inside = path.substr(std::min(part.size() + 1, path.size()))}}};
}

Address local_address(const std::string& path) {
  if (std::optional<Address> archive = archive_on(path)) return *std::move(archive);
  std::optional<std::size_t> zip_end;
  for (std::string_view part = path; !part.empty(); part = parent_of(part)) {
    const PathType type = path_type(part);
    if (type == PathType::directory) break;
    const bool is_file = type == PathType::regular;
    if (is_file) zip_end.reset();
    if (has_zip_suffix(part) || (is_file && is_zipped_zarr(std::string(part))))
      zip_end = part.size();
    if (is_file) break;
  }
  if (!zip_end) return {.kind = kFolder, .place = path.empty() ? "/" : path};
  return {.kind = kZip,
          .place = path.substr(0, *zip_end),
          .inside = path.substr(std::min(*zip_end + 1, path.size()))};
}

// A URL that was pasted, or read from a file, may have space around it.
std::string_view trim_url(std::string_view text) {
  return is_url(trimmed(text)) ? trimmed(text) : text;
}

// `has_steps` says that a pipeline follows, which then tells what kind of file a path names.
Address parse_root(std::string_view text, bool has_steps) {
  const std::string scheme = scheme_of(text);
  const std::optional<Address::Kind> kind = kind_of_scheme(scheme);
  if (!kind || !text.substr(scheme.size()).starts_with("://")) {
    return has_steps ? Address{.place = local_path(text)} : local_address(local_path(text));
  }
  if (is_chained(text)) refuse_chain(text);
  if (kind != kMemory) return {.kind = *kind, .place = std::string(text)};
  if (has_steps) throw UnsupportedError("a memory:// store holds no archive");
  text.remove_prefix(scheme.size() + 3);
  const std::string_view name = take_until(text, '/');
  return {.kind = kMemory, .place = std::string(name), .inside = std::string(text)};
}

}  // namespace

std::string scheme_of(std::string_view text) {
  const std::string_view start = text.substr(0, text.find(':'));
  return start.size() < text.size() && is_word(start, "+-.") ? lower_case(start) : "";
}

std::optional<Address::Kind> kind_of_scheme(std::string_view scheme) {
  if (scheme == "http" || scheme == "https") return kHttp;
  if (scheme == "s3" || scheme == "s3a") return kS3;
  if (scheme == "gs" || scheme == "gcs") return kGoogle;
  if (scheme == "az" || scheme == "azure" || scheme == "abfs" || scheme == "abfss") return kAzure;
  if (scheme == "memory") return kMemory;
  return std::nullopt;
}

bool is_url(std::string_view address) {
  const std::size_t end = address.find("://");
  return end != std::string_view::npos && is_word(address.substr(0, end), "+-.:");
}

std::string local_path(std::string_view text) {
  text = trim_url(text);
  const bool is_file_url = scheme_of(text) == "file";
  const std::string path = is_file_url ? path_of_file_url(text.substr(5)) : expand_home(text);
  if (is_file_url) {
    if (is_chained(text.substr(5)) && !name_exists(path)) refuse_chain(text);
  } else if (text.find_first_of(":|") != std::string_view::npos &&
             (is_url(text) || !name_exists(path))) {
    refuse_url(text);
  }
  return absolute_path(path);
}

Address Address::parse(std::string_view text) {
  constexpr std::size_t kMostSteps = 32;
  text = trim_url(text);
  const std::size_t bar = find_pipeline(text);
  if (bar == std::string_view::npos || (!is_url(text) && name_exists(expand_home(text))))
    return parse_root(text, false);
  std::string_view steps = text.substr(bar + 1);
  Address address = parse_root(text.substr(0, bar), !lower_case(steps).starts_with("zarr"));
  while (!steps.empty()) {
    if (address.steps.size() == kMostSteps) throw LimitError("a URL pipeline has over 32 steps");
    add_step(address, take_until(steps, '|'));
  }
  return address;
}

}  // namespace blazarr
