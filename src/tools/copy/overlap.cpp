#include "tools/copy/overlap.h"

#include <deque>

#include "node/metadata_io.h"
#include "os/paths.h"
#include "store/key.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

namespace fs = std::filesystem;

// The path in the file system, if the store reads a folder, a zip file or a `.npy` file. A store's
// name is no address to parse: zarr-python puts "file://" before a path that it does not encode.
std::optional<fs::path> file_path(const Store& store, std::string_view path) {
  constexpr std::string_view kFileUrl = "file://";
  std::string name = store.name();
  if (name.starts_with(kFileUrl)) name.erase(0, kFileUrl.size());
  if (!name.starts_with('/')) return {};
  return join_path(name, path);
}

bool is_nested(std::string_view a, std::string_view b) {
  return a.starts_with(b) || b.starts_with(a);
}

}  // namespace

std::string address_of(const Store& store, std::string_view path) {
  if (const std::optional<fs::path> file = file_path(store, path)) {
    return real_path(*file) / "";
  }
  std::string name = store.name();
  if (!name.ends_with('/')) name += '/';
  return name + folder_prefix(path);
}

OverlapGuard::OverlapGuard(const Location& target)
    : target_(target),
      address_(address_of(*target.store, target.path)),
      identity_(target.store->identity(target.path)) {}

void OverlapGuard::check_node(const Store& store, std::string_view path) const {
  const std::optional<fs::path> file = file_path(store, path);
  if ((file && is_nested(address_of(store, path), address_)) ||
      is_nested(store.identity(path), identity_)) {
    refuse(join_path(store.name(), path));
  }
  if (file) check_links(*file);
}

void OverlapGuard::check_keys(const StoredArray& array, const StoredChunks& stored_chunks) const {
  if (!local_context(array.store()) || !path_exists(address_)) return;
  const fs::path root = array.store().name();
  for (const std::string& key : stored_chunks.other_keys()) check_links(root / array.path() / key);
  const auto check = [&](std::int64_t i) {
    check_links(root / array.key(stored_chunks.position(i)));
  };
  array.io().for_each(stored_chunks.stored_count(), check, {.max_grain = 256});
}

// Resolves the path a part at a time: erasing a link on the way would cut the source off too.
void OverlapGuard::check_links(const fs::path& file) const {
  constexpr int kMaxLinks = 40;
  const auto check = [&](const fs::path& place) {
    if ((place / "").native().starts_with(address_)) refuse(file.native());
  };
  fs::path at;
  std::deque<fs::path> left(file.begin(), file.end());
  for (int links = 0; !left.empty() && links < kMaxLinks;) {
    const fs::path next = (at / left.front()).lexically_normal();
    left.pop_front();
    const std::optional<fs::path> link = link_target(next);
    if (!link) {
      at = next;
      continue;
    }
    check(next);
    left.insert(left.begin(), link->begin(), link->end());
    ++links;
  }
  check(at);
}

void OverlapGuard::refuse(std::string_view source) const {
  throw ArgumentError("the target overlaps its source, '" + std::string(source) + "'",
                      target_.store->name(), target_.path);
}

}  // namespace blazarr
