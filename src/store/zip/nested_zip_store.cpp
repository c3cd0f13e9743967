#include "store/zip/nested_zip_store.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "store/contract.h"
#include "store/range/range_store.h"
#include "store/range/sorted_keys.h"
#include "store/zip/zip_entry.h"

namespace blazarr {
namespace {

// Only a member's own header tells where its data begins. It is fetched with the data, on the guess
// that it has no more than this beside the name.
constexpr std::uint64_t kUsualHeaderBytes = 160;
// The end records, with the longest comment.
constexpr std::uint64_t kTailBytes = 65 * kKiB;

const std::string& key_of_member(const ZipMember& member) { return member.key; }

std::string identity_of_zip(const Store& store, const std::string& key, const Snapshot& file) {
  const std::optional<Snapshot::Times> times = file.times();
  return fmt::format("{}{}|zip:{} {} {}", store.identity(""), key, file.size(), file.etag(),
                     times ? times->written.time_since_epoch().count() : 0);
}

class NestedZipStore final : public RangeStore {
 public:
  NestedZipStore(const Store& store, const std::string& key,
                 std::shared_ptr<const SourceFile> source, const Snapshot& file)
      : RangeStore(source->address(), identity_of_zip(store, key, file), store.concurrency()),
        source_(std::move(source)),
        size_(file.size()),
        members_(located(*this, {}, [&] { return read_zip_directory(file); })) {
    sort_by_key(members_, key_of_member, &ZipMember::header_offset);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, name());
    return list_sorted(members_, folder, key_of_member);
  }

 private:
  std::optional<Reference> find(std::string_view key) override {
    const auto member = first_from(members_, key, key_of_member);
    if (member == members_.end() || member->key != key) return std::nullopt;
    if (member->header_offset >= size_)
      throw CorruptChunkError("the zip member starts outside the file");
    const std::uint64_t header = kUsualHeaderBytes + key.size();
    const std::uint64_t size =
        std::min(saturating_add(header, member->stored_size), size_ - member->header_offset);
    const auto unwrap = [this, member](std::shared_ptr<const Snapshot> file) {
      auto entry = std::make_shared<ZipEntry>();
      entry->member = *member;
      entry->archive = std::make_shared<ZipArchive>(ZipArchive{name(), std::move(file)});
      return open_zip_entry(std::move(entry));
    };
    return Reference{.file = source_,
                     .range = ByteRange{member->header_offset, size},
                     .unwrap = unwrap,
                     .header_bytes = header};
  }

  std::shared_ptr<const SourceFile> source_;
  std::uint64_t size_;
  std::vector<ZipMember> members_;
};

}  // namespace

std::shared_ptr<Store> nested_zip_store(const std::shared_ptr<Store>& store,
                                        const std::string& key) {
  const auto source = std::make_shared<SourceFile>(store, key, true);
  const std::shared_ptr<const Snapshot> file =
      source->open({.part = FirstRead::Part::kEnd, .size = kTailBytes});
  return std::make_shared<NestedZipStore>(*store, key, source, *file);
}

}  // namespace blazarr
