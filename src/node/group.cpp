#include "blazarr/archive.h"
#include "node/array_state.h"
#include "node/consolidation.h"
#include "node/erase_node.h"
#include "node/group_state.h"
#include "node/metadata_io.h"
#include "node/other_formats.h"
#include "runtime/parallel.h"
#include "store/io_scheduler.h"

namespace blazarr {
namespace {

Location member_location(const Group& group, std::string_view name) {
  Location location(group.store(), name);
  if (location.path.empty()) {
    throw ArgumentError("a member's name cannot be empty", group.store()->name(), group.path());
  }
  location.path = join_path(group.path(), location.path);
  return location;
}

Node open_found(const Group::State& group, FoundNode found, std::optional<NodeKind> kind) {
  require_node(found.documents.get(), group.store(), found.path, kind);
  Location location(group.location().store);
  location.path = std::move(found.path);
  std::function<bool()> is_listed;
  if (const auto consolidated = group.consolidated_in_use()) {
    is_listed = [watch = consolidated->watch(), at = location] {
      return watch(*at.store, at.path);
    };
  }
  NodeHandle handle(std::move(location), !group.read_only(), group.cache(), std::move(is_listed));
  if (found.documents->kind == NodeKind::kArray) {
    return make_handle<Array>(std::move(handle), std::move(found.documents));
  }
  return make_handle<Group>(std::move(handle),
                            LoadedGroup{std::move(found.documents), group.loaded()->consolidated},
                            false);
}

Node open_member(const Group& group, std::string_view name, std::optional<NodeKind> kind) {
  const std::string path = join_path(group.path(), Location(group.store(), name).path);
  if (path == group.path()) require_node(nullptr, *group.store(), path, kind);
  return open_found(state_of(group), {path, state_of(group).catalog()->find(path)}, kind);
}

// A consolidated v2 group has three documents, and `.zmetadata` repeats the other two. Reading it
// alone saves requests to a remote store.
std::optional<Group> open_from_zmetadata(const Location& location, const OpenOptions& options) {
  NodeHandle handle(location, options.writable);
  if (!IoScheduler(*location.store).fetches_ahead() || !handle.read_only() ||
      options.use_consolidated == false) {
    return std::nullopt;
  }
  std::optional<LoadedGroup> found = load_group_from_zmetadata(*location.store, location.path);
  if (!found) return std::nullopt;
  return make_handle<Group>(std::move(handle), *std::move(found), options.use_consolidated);
}

// NOLINTNEXTLINE(misc-no-recursion): a repository holds no other
Node open_node(const Location& location, const OpenOptions& options, std::optional<NodeKind> kind) {
  check_format_option(options.zarr_format);
  Store& store = *location.store;
  std::optional<NodeDocuments> found;
  if (options.zarr_format != 2) found = find_node(store, location.path, 3);
  if (!found && options.zarr_format != 3) {
    if (kind != NodeKind::kArray) {
      if (std::optional<Group> group = open_from_zmetadata(location, options)) return *group;
    }
    found = find_node(store, location.path, 2);
  }
  if (!found && !location.url.empty()) {
    if (const std::optional<Address> archive = in_repository(Address::parse(location.url))) {
      const std::string path = join_path(archive->steps.back().inside, location.path);
      return open_node({open_archive(*archive), path}, options, kind);
    }
  }
  if (!found) refuse_other_format(store, location.path);
  require_node(found ? &*found : nullptr, store, location.path, kind);
  NodeDocuments& node = *found;
  NodeHandle handle(location, options.writable);
  if (node.kind == NodeKind::kArray) {
    return make_handle<Array>(std::move(handle), std::make_shared<NodeDocuments>(std::move(node)));
  }
  return make_handle<Group>(std::move(handle),
                            load_group(location, std::move(node), options.use_consolidated),
                            options.use_consolidated);
}

template <class Options>
Options for_member_of(const Group& group, Options options) {
  state_of(group).require_writable();
  if (!options.zarr_format) options.zarr_format = state_of(group).format_for_members();
  return options;
}

template <class Handle>
Handle with_cache_of(const Group& group, const Handle& member) {
  const std::optional<Cache>& cache = group.cache();
  return cache ? member.with_cache(*cache) : member;
}

// The result has v3's form, whatever the group's format.
Json consolidated_to_json(const ConsolidatedCatalog& consolidated, std::string_view group) {
  NamedNodes nodes;
  for (const auto& [path, node] : consolidated.descendants(group, {})) {
    Json& document = (nodes[relative_path(path, group)] = *node).document;
    if (document.if_object() == nullptr) document = Json::object();
    if (node->zarr_format == 2) document.set("attributes", node->attributes());
  }
  Json described = empty_consolidated(3);
  add_to_consolidated(described, 3, std::move(nodes));
  return described;
}

std::shared_ptr<const LoadedGroup> checked_group(const NodeHandle& handle, LoadedGroup loaded) {
  const NodeDocuments& node = *loaded.documents;
  located(handle.store(),
          join_path(handle.path(), document_key(node.zarr_format, NodeKind::kGroup)),
          [&] { check_group_document(node.document, node.zarr_format); });
  return std::make_shared<LoadedGroup>(std::move(loaded));
}

}  // namespace

Group::State::State(NodeHandle handle, LoadedGroup loaded, std::optional<bool> use_consolidated)
    : NodeHandle(std::move(handle)),
      use_consolidated_(use_consolidated),
      latest_(checked_group(*this, std::move(loaded))) {}

std::shared_ptr<const ConsolidatedCatalog> Group::State::consolidated_in_use() const {
  return read_only() ? loaded()->consolidated : nullptr;
}

std::shared_ptr<const Catalog> Group::State::catalog() const {
  if (auto consolidated = consolidated_in_use()) return consolidated;
  return std::make_shared<StoreCatalog>(store(), loaded()->documents->zarr_format);
}

int Group::State::format_for_members() const {
  const int own = loaded()->documents->zarr_format;
  const auto has_group_of = [&](int zarr_format) {
    return store().open(join_path(path(), document_key(zarr_format, NodeKind::kGroup))) != nullptr;
  };
  if (has_group_of(own) || !has_group_of(own == 2 ? 3 : 2)) return own;
  throw StoreError(ESTALE, "the group has been replaced by one of another format; open it again",
                   store().name(), path());
}

void Group::State::reload() {
  latest_.reload([&] {
    NodeDocuments node =
        reload_node(store(), path(), loaded()->documents->zarr_format, NodeKind::kGroup);
    return checked_group(*this, load_group(location(), std::move(node), use_consolidated_));
  });
}

int Group::zarr_format() const { return state_->loaded()->documents->zarr_format; }

Json Group::metadata() const {
  const auto loaded = state_->loaded();
  Json document = loaded->documents->document;
  if (loaded->consolidated)
    document.set(kConsolidatedField, consolidated_to_json(*loaded->consolidated, path()));
  return document;
}

Json Group::attributes() const {
  return located(*store(), path(), [&] { return state_->loaded()->documents->attributes(); });
}

const std::shared_ptr<Store>& Group::store() const { return state_->location().store; }

const std::string& Group::path() const { return state_->path(); }

bool Group::read_only() const { return state_->read_only(); }

std::optional<NodeKind> Group::kind_of(std::string_view name) const {
  const std::string relative = Location(store(), name).path;
  const auto node =
      relative.empty() ? nullptr : state_->catalog()->find(join_path(path(), relative));
  return node ? std::optional(node->kind) : std::nullopt;
}

Node Group::open(std::string_view name) const { return open_member(*this, name, {}); }

Array Group::open_array(std::string_view name) const {
  return std::get<Array>(open_member(*this, name, NodeKind::kArray));
}

Group Group::open_group(std::string_view name) const {
  return std::get<Group>(open_member(*this, name, NodeKind::kGroup));
}

// Documents are read in parallel, but codecs are bound on this thread, which a resolver may need.
std::vector<Member> Group::members(std::optional<int> max_depth) const {
  std::vector<Member> members;
  for (FoundNode& found : state_->catalog()->descendants(path(), max_depth)) {
    checkpoint();
    Member& member = members.emplace_back();
    member.name = relative_path(found.path, path());
    member.kind = found.documents->kind;
    try {
      member.node = open_found(*state_, std::move(found), {});
    } catch (const Error&) {
      member.error = std::current_exception();
    }
  }
  return members;
}

Array Group::create_array(std::string_view name, const ArrayOptions& options) const {
  return with_cache_of(
      *this, blazarr::create_array(member_location(*this, name), for_member_of(*this, options)));
}

Group Group::create_group(std::string_view name, const GroupOptions& options) const {
  return with_cache_of(
      *this, blazarr::create_group(member_location(*this, name), for_member_of(*this, options)));
}

void Group::erase(std::string_view name) const {
  state_->require_writable();
  const std::string member = member_location(*this, name).path;
  if (!FolderContents(*store(), member).is_zarr()) require_node(nullptr, *store(), member, {});
  erase_node(*store(), member);
}

void Group::update_attributes(const std::function<void(Json&)>& edit) const {
  state_->store_attributes(zarr_format(), NodeKind::kGroup, edit);
  state_->reload();
}

Group Group::with_cache(Cache cache) const {
  return make_handle<Group>(state_->with_cache(std::move(cache)), *state_->loaded(),
                            state_->use_consolidated());
}

const std::optional<Cache>& Group::cache() const { return state_->cache(); }

void Group::refresh() const {
  state_->forget_cached();
  state_->reload();
}

Node open(const Location& location, const OpenOptions& options) {
  return open_node(location, options, {});
}

Array open_array(const Location& location, const OpenOptions& options) {
  return std::get<Array>(open_node(location, options, NodeKind::kArray));
}

Group open_group(const Location& location, const OpenOptions& options) {
  return std::get<Group>(open_node(location, options, NodeKind::kGroup));
}

Group consolidate_metadata(const Location& location, std::optional<int> zarr_format) {
  const Group group = open_group(
      location, {.writable = true, .zarr_format = zarr_format, .use_consolidated = false});
  state_of(group).require_writable();
  store_consolidated(*location.store, location.path, group.zarr_format());
  return open_group(location, {.writable = true, .zarr_format = group.zarr_format()});
}

}  // namespace blazarr
