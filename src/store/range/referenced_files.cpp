#include "store/range/referenced_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/paths.h"
#include "store/address.h"
#include "store/key.h"

namespace blazarr {
namespace {

// A location in the form in which it is opened.
struct Target {
  Address::Kind kind = Address::Kind::kFolder;
  // Such as "s3://bucket" or "https://host". Empty for a local file.
  std::string origin = {};
  std::string path = {};
  std::string login = {};
  std::string query = {};

  std::string text() const { return origin + '/' + path; }
};

// After a folder that is absent, `..` is only cancelled, which may bring out a link. Hence twice.
Target local_target(std::string_view path) {
  const std::filesystem::path once = real_path('/' + absolute_path(path)).lexically_normal();
  return {.path = real_path(once).relative_path().native()};
}

Target parse_url_target(std::string_view text, Address::Kind kind, bool is_encoded) {
  if (kind == Address::Kind::kHttp) {
    const std::optional<remote::Url> url = remote::parse_url(text);
    if (!url) throw StoreError(EINVAL, "a location is not a valid http:// or https:// address");
    return {kind, url->origin(), remote::percent_decode(url->path).substr(1), url->login,
            url->query};
  }
  text.remove_prefix(text.find("://") + 3);
  const char* scheme = kind == Address::Kind::kS3       ? "s3"
                       : kind == Address::Kind::kGoogle ? "gs"
                                                        : "az";
  const std::string origin = fmt::format("{}://{}", scheme, take_until(text, '/'));
  return {kind, origin, is_encoded ? remote::percent_decode(text) : std::string(text)};
}

std::optional<Address::Kind> remote_kind(std::string_view text) {
  const std::string scheme = scheme_of(text);
  if (!is_url(text) || scheme == "file" || scheme == "local") return std::nullopt;
  const std::optional<Address::Kind> kind = kind_of_scheme(scheme);
  if (kind && kind != Address::Kind::kMemory && text.substr(scheme.size()).starts_with("://"))
    return kind;
  throw UnsupportedError(fmt::format(
      "references cannot lead to {:.20}:// stores, or through fsspec's chains", scheme));
}

Target without_final_slashes(Target target) {
  while (target.path.ends_with('/')) target.path.pop_back();
  return target;
}

Target parse_prefix(std::string_view text) {
  text = trimmed(text);
  const std::optional<Address::Kind> kind = remote_kind(text);
  // A scheme alone stands for all of its servers.
  if (kind == Address::Kind::kHttp && text.ends_with("://")) return {*kind, lower_case(text)};
  return without_final_slashes(kind ? parse_url_target(text, *kind, false)
                                    : local_target(local_path(text)));
}

Target parse_location(std::string_view text, bool is_encoded, std::string_view home) {
  if (const std::optional<Address::Kind> kind = remote_kind(text))
    return parse_url_target(text, *kind, is_encoded);
  const bool is_file_url = is_url(text);
  if (is_file_url) text.remove_prefix(text.find("://") + 3);
  if (is_file_url && text.starts_with("localhost/")) text.remove_prefix(text.find('/'));
  const std::string path = is_encoded ? remote::percent_decode(text) : std::string(text);
  if (path.starts_with('/') || home.empty()) return without_final_slashes(local_target(path));
  // A relative path starts at the references, so that the two can move together. kerchunk records
  // it as it was typed, though, and then it starts at the working folder.
  if (home.starts_with('/')) {
    const std::string beside = fmt::format("{}/{}", home, path);
    const bool is_as_typed = !path_exists(beside) && path_exists(path);
    return without_final_slashes(local_target(is_as_typed ? path : beside));
  }
  const std::size_t end = home.find('/', home.find("://") + 3);
  const std::filesystem::path whole = std::filesystem::path(home.substr(end)) / path;
  return {remote_kind(home).value(), std::string(home.substr(0, end)),
          whole.lexically_normal().relative_path().native()};
}

}  // namespace

struct ReferencedFiles::Rule {
  Target prefix;
  RemoteOptions options;

  bool covers(const Target& target) const {
    // Some web servers take a backslash for a slash.
    if (!is_valid_key(target.path) ||
        (target.kind == Address::Kind::kHttp && target.path.find('\\') != std::string::npos))
      return false;
    if (prefix.origin.ends_with("://")) return target.origin.starts_with(prefix.origin);
    return target.origin == prefix.origin &&
           (target.path + '/').starts_with(folder_prefix(prefix.path));
  }
};

namespace {

using Rule = ReferencedFiles::Rule;

const Rule& rule_for(const std::vector<Rule>& rules, const Target& target, std::string_view what) {
  const auto rule =
      std::ranges::find_if(rules, [&](const Rule& one) { return one.covers(target); });
  if (rule != rules.end()) return *rule;
  if (!is_valid_key(target.path)) {
    throw StoreError(EACCES, fmt::format("{} leads to '{}', which has an empty, '.' or '..' part",
                                         what, target.text()));
  }
  throw StoreError(EACCES, fmt::format("{} leads to '{}', which is not allowed. If you trust it, "
                                       "add '{}/' to `allow` (--allow in the program)",
                                       what, target.text(), parent_of(target.text())));
}

std::shared_ptr<Store> open_origin(const std::shared_ptr<const std::vector<Rule>>& rules,
                                   const Rule& rule, const Target& target) {
  if (target.origin.empty()) return local_store("/", true);
  RemoteOptions options = rule.options;
  const bool has_secrets = !options.headers.empty() || !target.login.empty();
  options.check_redirect = [rules, &rule, has_secrets,
                            origin = target.origin](std::string_view url) {
    const Target next = parse_url_target(url, Address::Kind::kHttp, true);
    rule_for(*rules, next, "a redirect");
    // Headers follow a redirect on the same server.
    if (!has_secrets || next.origin != origin || rule.covers(next)) return;
    throw StoreError(
        EACCES,
        fmt::format("a redirect leads to '{}', outside the prefix that the credentials are for",
                    next.text()));
  };
  std::string url = target.origin;
  if (!target.login.empty())
    url.insert(url.find("://") + 3, remote::percent_encode(target.login, ":") + '@');
  if (!target.query.empty()) url += "/?" + target.query;
  return open_place({.kind = target.kind, .place = url}, true, options);
}

// Looks `name` up in a map that `owner` guards, and else adds what `make` gives outside the lock.
template <class Map, class Make>
auto find_or_make(const void* owner, Map& map, std::string_view name, const Make& make) {
  constexpr std::size_t kMostKept = 1 << 16;
  {
    const LeafLock lock(owner);
    if (const auto found = map.find(name); found != map.end()) return found->second;
  }
  const auto made = make();
  Map dropped;
  const LeafLock lock(owner);
  if (map.size() >= kMostKept) map.swap(dropped);
  return map.emplace(name, made).first->second;
}

}  // namespace

ReferencedFiles::ReferencedFiles(const std::string& home, const RemoteOptions& options) {
  std::vector<Rule> rules;
  for (const AllowedPrefix& allowed : options.allow) {
    if (trimmed(allowed.prefix).empty()) throw ArgumentError("a prefix in `allow` cannot be empty");
    rules.push_back(
        {parse_prefix(allowed.prefix), allowed.options ? *allowed.options : RemoteOptions()});
  }
  if (!home.empty()) {
    // Its options count, unless the same prefix was given others.
    const Rule own = {parse_prefix(home), options};
    const auto is_same = [&](const Rule& rule) { return rule.prefix.text() == own.prefix.text(); };
    for (std::size_t i = 0; i < rules.size(); ++i) {
      if (is_same(rules[i]) && !options.allow[i].options) rules[i] = own;
    }
    if (std::ranges::none_of(rules, is_same)) rules.push_back(own);
    home_ = own.prefix.text();
  }
  // The longest prefix decides.
  std::ranges::sort(rules, std::greater(),
                    [](const Rule& rule) { return rule.prefix.text().size(); });
  std::string described = home_;
  for (const Rule& rule : rules) {
    const RemoteOptions& own = rule.options;
    described += fmt::format("\n{} {} {} {} {} {} {}", rule.prefix.text(), rule.prefix.login,
                             rule.prefix.query, own.s3.endpoint_url, own.azure.account_name,
                             own.azure.connection_string, own.headers);
    if (!rule.prefix.origin.empty())
      concurrency_ = std::max(concurrency_, rule.options.concurrency);
  }
  identity_ = fmt::format("{:x}", std::hash<std::string>()(described));
  rules_ = std::make_shared<std::vector<Rule>>(std::move(rules));
}

std::shared_ptr<const SourceFile> ReferencedFiles::find(std::string_view location,
                                                        Escapes escapes) {
  return find_or_make(this, files_, location, [&] { return resolve(location, escapes); });
}

std::shared_ptr<const SourceFile> ReferencedFiles::resolve(std::string_view location,
                                                           Escapes escapes) {
  Target target = parse_location(location, escapes == Escapes::kInAllUrls, home_);
  const Rule& rule = rule_for(*rules_, target, "a reference");
  target.login = first_given({rule.prefix.login, target.login});
  target.query = first_given({target.query, rule.prefix.query});
  const std::string name =
      fmt::format("{} {} {} {}", &rule - rules_->data(), target.origin, target.login, target.query);
  const std::shared_ptr<Store> store =
      find_or_make(this, stores_, name, [&] { return open_origin(rules_, rule, target); });
  return std::make_shared<SourceFile>(store, target.path, true);
}

}  // namespace blazarr
