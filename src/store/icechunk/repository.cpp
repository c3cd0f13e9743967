#include "store/icechunk/repository.h"

#include <flatbuffers/flexbuffers.h>
#include <fmt/format.h>

#include <cerrno>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/json.h"
#include "store/contract.h"
#include "store/http/url.h"
#include "store/key.h"

namespace blazarr::icechunk {
namespace {

// The fields of the schema's tables.
namespace of_repository {
constexpr int kTags = 1, kBranches = 2, kDeletedTags = 3, kSnapshots = 4, kStatus = 5, kConfig = 9;
}
namespace of_ref {
constexpr int kName = 0, kSnapshot = 1;
}
namespace of_status {
constexpr int kAvailability = 0, kReason = 2;
}

constexpr std::string_view kInfoKey = "repo";
constexpr std::size_t kMostRefNameBytes = 4 * kKiB;

bool is_snapshot_name(std::string_view name) { return name.size() == 20 && is_word(name, ""); }

std::string checked_name(std::string_view name) {
  if (name.size() > kMostRefNameBytes)
    throw LimitError("a name in Icechunk's repository has over 4 KiB");
  return std::string(name);
}

// The folder of a branch or tag in version 1, with the escapes that Icechunk gives it.
std::string ref_folder(std::string_view kind, std::string_view name) {
  std::string folder = fmt::format("refs/{}.", kind);
  for (const char c : remote::percent_encode(name, " !$&'()+,:;=@"))
    folder += c == '~' ? "%7E" : std::string(1, c);
  return folder;
}

std::map<std::string, std::string> refs_in(const Table& root, int field) {
  const Table::List refs = root.list(field);
  const Table::List snapshots = root.list(of_repository::kSnapshots);
  std::map<std::string, std::string> found;
  for (std::size_t i = 0; i < refs.size(); ++i) {
    found[checked_name(refs[i].text(of_ref::kName))] =
        name_of(snapshots[refs[i].number<std::uint32_t>(of_ref::kSnapshot)].id(0));
  }
  return found;
}

// The URL of each named container of virtual chunks. Their other settings, such as endpoints, are
// as untrusted as the references, and are not used.
std::map<std::string, std::string, std::less<>> containers_in(std::string_view config) {
  std::map<std::string, std::string, std::less<>> found;
  if (config.empty()) return found;
  // A FlexBuffer must be aligned.
  const std::vector<std::uint8_t> bytes(config.begin(), config.end());
  std::vector<std::uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited))
    throw_damaged("its configuration is not a valid FlexBuffer");
  const auto member = [](flexbuffers::Reference map, std::string_view name) {
    const flexbuffers::TypedVector keys = map.AsMap().Keys();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i].AsKey() == name) return map.AsMap().Values()[i];
    }
    return flexbuffers::Reference();
  };
  const flexbuffers::Vector containers =
      member(flexbuffers::GetRoot(bytes), "virtual_chunk_containers").AsVector();
  for (std::size_t i = 0; i < containers.size(); ++i) {
    const flexbuffers::Reference name = member(containers[i], "name");
    const flexbuffers::Reference url = member(containers[i], "url_prefix");
    if (name.IsString() && url.IsString())
      found[checked_name(name.AsString().str())] = checked_name(url.AsString().str());
  }
  return found;
}

}  // namespace

Repository::Repository(std::shared_ptr<Store> store, std::string folder)
    : store_(std::move(store)), folder_(std::move(folder)) {
  const std::shared_ptr<const MetadataFile> info =
      MetadataFile::read(*store_, key(kInfoKey), FileType::kRepository);
  if (info) located(*store_, key(kInfoKey), [&] { read_info(*info); });
}

std::string Repository::key(std::string_view name) const { return join_path(folder_, name); }

void Repository::read_info(const MetadataFile& file) {
  constexpr std::uint8_t kOffline = 2;
  const Table root = file.root();
  const Table status = root.table(of_repository::kStatus);
  if (status.number<std::uint8_t>(of_status::kAvailability) >= kOffline) {
    throw StoreError(EBUSY, fmt::format("the repository is offline: {}",
                                        status.text(of_status::kReason).substr(0, 200)));
  }
  refs_ = {.branches = refs_in(root, of_repository::kBranches),
           .tags = refs_in(root, of_repository::kTags)};
  for (const std::string_view tag : root.texts(of_repository::kDeletedTags))
    deleted_tags_.insert(checked_name(tag));
  containers_ = containers_in(root.text(of_repository::kConfig));
}

std::optional<std::string> Repository::read_ref(std::string_view kind,
                                                const std::string& name) const {
  const std::string file = key(ref_folder(kind, name) + "/ref.json");
  const std::optional<std::string> text = store_->get(file, 64 * kKiB);
  if (!text) return std::nullopt;
  return located(*store_, file, [&] {
    const Json document = Json::parse(*text);
    const Json* snapshot = document.find("snapshot");
    if (snapshot == nullptr || snapshot->if_string() == nullptr ||
        !is_snapshot_name(*snapshot->if_string()))
      throw_damaged("it names no snapshot");
    return *snapshot->if_string();
  });
}

bool Repository::is_deleted(const std::string& tag) const {
  if (refs_) return deleted_tags_.contains(tag);
  return store_->open(key(ref_folder("tag", tag) + "/ref.json.deleted")) != nullptr;
}

void Repository::throw_absent(const std::string& cause) const {
  throw StoreError(ENOENT, cause, store_->name(), folder_);
}

std::string Repository::resolve(const IcechunkVersion& version) const {
  if (std::string name = version.snapshot; !name.empty()) {
    if (!is_snapshot_name(name))
      throw ArgumentError(
          "a version is branch.NAME, tag.NAME, or a snapshot's id of 20 letters and digits");
    for (char& c : name) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
    return name;
  }
  const bool is_tag = !version.tag.empty();
  const std::string name = first_given({version.tag, version.branch, "main"});
  const char* kind = is_tag ? "tag" : "branch";
  if (is_tag && is_deleted(name)) throw_absent(fmt::format("the tag '{}' has been deleted", name));
  if (refs_) {
    const auto& refs = is_tag ? refs_->tags : refs_->branches;
    if (const auto found = refs.find(name); found != refs.end()) return found->second;
  } else if (std::optional<std::string> found = read_ref(kind, name)) {
    return *std::move(found);
  } else if (!read_ref("branch", "main")) {
    throw_absent("there is no Icechunk repository");
  }
  throw_absent(fmt::format("the repository has no {} '{}'", kind, name));
}

IcechunkRefs Repository::refs() const {
  if (refs_) return *refs_;
  IcechunkRefs found;
  for (const std::string& folder : store_->list_folder(key("refs")).folders) {
    std::string_view rest = folder;
    const std::string_view kind = take_until(rest, '.');
    const std::string name = remote::percent_decode(rest);
    if (kind != "branch" && (kind != "tag" || is_deleted(name))) continue;
    if (const std::optional<std::string> snapshot = read_ref(kind, name))
      (kind == "tag" ? found.tags : found.branches)[name] = *snapshot;
  }
  return found;
}

std::string Repository::absolute(std::string location) const {
  constexpr std::string_view kScheme = "vcc://";
  if (!location.starts_with(kScheme)) return location;
  std::string_view path = std::string_view(location).substr(kScheme.size());
  const std::string_view name = take_until(path, '/');
  const auto found = containers_.find(name);
  if (found == containers_.end())
    throw StoreError(
        EIO, fmt::format("the repository has no container of virtual chunks named '{}'", name));
  return fmt::format("{}{}{}", found->second, found->second.ends_with('/') ? "" : "/", path);
}

bool is_repository(Store& store) {
  const auto starts_with = [&](std::string_view key, std::string_view magic) {
    try {
      const std::shared_ptr<const Snapshot> file = store.open_for(key, {.size = magic.size()});
      std::string start(magic.size(), ' ');
      const ReadRequest request = {.into = std::as_writable_bytes(std::span(start))};
      return file && file->size() >= magic.size() && file->read({&request, 1}) && start == magic;
    } catch (const StoreError& error) {
      // A server may refuse to say that a key is absent.
      if (error.code() != EACCES) throw;
      return false;
    }
  };
  return starts_with(kInfoKey, "ICE") || starts_with("refs/branch.main/ref.json", "{");
}

}  // namespace blazarr::icechunk
