#include "store/reference/reference_store.h"

#include <fmt/format.h>

#include <cerrno>

#include "base/arithmetic.h"
#include "blazarr/archive.h"
#include "os/paths.h"
#include "store/contract.h"
#include "store/local/local_store.h"
#include "store/range/range_store.h"
#include "store/range/sorted_keys.h"
#include "store/reference/reference_table.h"

namespace blazarr {
namespace {

constexpr std::uint64_t kMostJsonBytes = 8 * kGiB;

class ReferenceStore final : public RangeStore {
 public:
  ReferenceStore(std::string name, std::string_view json, std::unique_ptr<ReferencedFiles> files)
      : RangeStore(std::move(name),
                   fmt::format("references:{}|{:x}", files->identity(),
                               std::hash<std::string_view>()(json)),
                   files->concurrency()),
        table_(
            located(*this, {},
                    [&] { return std::make_shared<ReferenceTable>(ReferenceTable::parse(json)); })),
        files_(std::move(files)) {}

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, name());
    return list_sorted(table_->entries, folder,
                       [&](const auto& entry) { return table_->key_of(entry); });
  }

 private:
  std::optional<Reference> find(std::string_view key) override {
    const auto entry =
        first_from(table_->entries, key, [&](const auto& one) { return table_->key_of(one); });
    if (entry == table_->entries.end() || table_->key_of(*entry) != key) return std::nullopt;
    if (entry->location == ReferenceTable::Entry::kInline) {
      return Reference{
          .bytes = bytes_of(table_->text).subspan(entry->range.offset, entry->range.size),
          .owner_of_bytes = table_};
    }
    Reference reference = {.file = files_->find(table_->locations[entry->location],
                                                ReferencedFiles::Escapes::kInHttp)};
    if (entry->range.size != ReferenceTable::Entry::kWholeFile) reference.range = entry->range;
    return reference;
  }

  std::shared_ptr<const ReferenceTable> table_;
  std::unique_ptr<ReferencedFiles> files_;
};

}  // namespace

std::shared_ptr<Store> open_references(Store& store, const std::string& key,
                                       std::unique_ptr<ReferencedFiles> files) {
  const std::string name = join_path(store.name(), key);
  if (key.ends_with(".parq") || key.ends_with(".parquet") ||
      (local_context(store) && path_type(name) == PathType::directory &&
       store.open(key + "/.zmetadata")))
    throw UnsupportedError(std::string(kParquetReferences), name);
  const std::optional<std::string> json = store.get(key, kMostJsonBytes);
  if (!json) throw StoreError(ENOENT, "there is no such file of references", name);
  return std::make_shared<ReferenceStore>(name, *json, std::move(files));
}

std::shared_ptr<Store> reference_store_from_json(std::string_view json,
                                                 const RemoteOptions& options) {
  return std::make_shared<ReferenceStore>("reference://", json,
                                          std::make_unique<ReferencedFiles>("", options));
}

}  // namespace blazarr
