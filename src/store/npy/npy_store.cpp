#include "store/npy/npy_store.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "format/data_type_json.h"
#include "format/json_fields.h"
#include "format/key_encoding.h"
#include "format/node_documents.h"
#include "os/paths.h"
#include "plan/box.h"
#include "runtime/settings.h"
#include "store/contract.h"
#include "store/key.h"
#include "store/local/folder.h"
#include "store/local/local_store.h"

namespace blazarr {
namespace {

constexpr KeyEncoding kKeys = {.prefixed = false, .separator = '.'};
constexpr std::uint64_t kChunkBytes = 2 * kMiB;

FileContext context_of(std::string_view path) {
  const std::string_view folder = parent_of(path);
  return {&FileSystem::native(), folder, path.substr(folder.size() + 1)};
}

void finish_writing(const FileContext& context, File& file) {
  if (setting::durable()) {
    context.check("sync the file", context.call(&FileSystem::fsync, file.descriptor()));
  }
  file.close();
}

// One chunk of the file. Whatever lies past the array's edge reads as zeros.
class ChunkSnapshot final : public Snapshot {
 public:
  ChunkSnapshot(std::shared_ptr<const Snapshot> file, ByteRange range, std::uint64_t size)
      : file_(std::move(file)), range_(range), size_(size) {}

  std::uint64_t size() const override { return size_; }

  bool read(std::span<const ReadRequest> requests) const override {
    for (const auto& [offset, into] : requests) {
      const std::size_t stored = std::min(into.size(), range_.size - std::min(offset, range_.size));
      const ReadRequest request = {.offset = range_.offset + offset, .into = into.first(stored)};
      if (stored > 0 && !file_->read({&request, 1})) {
        throw StoreError(ESTALE, "the file is no longer there");
      }
      std::ranges::fill(into.subspan(stored), std::byte{0});
    }
    return true;
  }

 private:
  std::shared_ptr<const Snapshot> file_;
  ByteRange range_;
  std::uint64_t size_;
};

class ChunkTransaction final : public Transaction {
 public:
  ChunkTransaction(const FileContext& context, File file, ByteRange range)
      : context_(context), file_(std::move(file)), left_(range) {}

  std::shared_ptr<const Snapshot> current() override { return nullptr; }

  void append(ByteSpan bytes) override {
    const std::uint64_t size = std::min(bytes.size(), left_.size);
    file_.write(left_.offset, bytes.first(size));
    left_ = {.offset = left_.offset + size, .size = left_.size - size};
  }

  bool commit() override {
    finish_writing(context_, file_);
    return true;
  }

  void rewrite_start(ByteSpan /*bytes*/) override { refuse(); }
  bool commit_erase() override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw UnsupportedError("a .npy file takes only values"); }

  const FileContext& context_;
  File file_;
  ByteRange left_;
};

}  // namespace

std::optional<std::string> npy_path(const Location& location) {
  if (!local_context(*location.store)) return {};
  std::string path = join_path(location.store->name(), location.path);
  if (!path.ends_with(".npy") || path_type(path) == PathType::directory) return {};
  return path;
}

NpyStore::NpyStore(const std::string& path)
    : path_(context_of(path)), file_(KeptFile::open(path_.context())) {
  if (!file_) throw NodeNotFoundError("there is no such file", path);
  header_ = located(*this, "", [&] { return read_npy_header(*file_); });
  choose_chunks();
}

NpyStore::NpyStore(const std::string& path, const DataType& dtype, const Shape& shape)
    : path_(context_of(path)),
      header_{.dtype = dtype, .shape = shape, .size = npy_header_bytes(dtype, shape).size()} {
  choose_chunks();
}

void NpyStore::choose_chunks() {
  Shape shape = header_.shape;
  if (header_.fortran_order) std::ranges::reverse(shape);
  const Dims slab =
      slab_within(shape, kChunkBytes / std::max<std::size_t>(header_.dtype.size(), 1));
  chunks_.assign(slab.begin(), slab.end());
  if (header_.fortran_order) std::ranges::reverse(chunks_);
}

Json NpyStore::document() const {
  return Json::object({{"zarr_format", 2},
                       {"shape", shape_to_json(header_.shape)},
                       {"chunks", shape_to_json(chunks_)},
                       {"dtype", data_type_to_json(header_.dtype, 2)},
                       {"fill_value", nullptr},
                       {"order", header_.fortran_order ? "F" : "C"},
                       {"filters", nullptr},
                       {"compressor", nullptr}});
}

std::optional<ByteRange> NpyStore::range_of(std::string_view key) const {
  const Shape& shape = header_.shape;
  const std::optional<Dims> position = kKeys.parse(key, shape.size());
  const ChunkGrid grid = regular_grid(chunks_);
  if (!position || !std::ranges::equal(*position, cell_counts(grid, shape), std::less())) return {};
  Box box = elements_of(box_at(*position), grid, shape);
  const std::uint64_t size = product(box.shape()) * header_.dtype.size();
  Dims lengths(shape);
  if (header_.fortran_order) {
    std::ranges::reverse(box.begin);
    std::ranges::reverse(lengths);
  }
  return ByteRange{header_.size + cell_number(box.begin, lengths) * header_.dtype.size(), size};
}

File NpyStore::open_file(int flags) const {
  const FileContext& context = path_.context();
  return {context, context.check("open the file",
                                 context.call(&FileSystem::open, AT_FDCWD, path_.path().c_str(),
                                              flags | O_CLOEXEC, 0666))};
}

void NpyStore::create_file() const {
  const FileContext& context = path_.context();
  File file = open_file(O_WRONLY | O_CREAT | O_TRUNC);
  file.write(0, bytes_of(npy_header_bytes(header_.dtype, header_.shape)));
  context.check("extend the file",
                context.call(&FileSystem::ftruncate, file.descriptor(), header_.file_size()));
  finish_writing(context, file);
}

void NpyStore::publish(const std::string& path) const {
  const FileContext& context = path_.context();
  // A file that lacks its values after a power cut would read as zeros.
  context.check("sync the file",
                context.call(&FileSystem::fsync, open_file(O_WRONLY).descriptor()));
  context.check("rename the file",
                context.call(&FileSystem::rename, path_.path().c_str(), path.c_str()));
  if (setting::durable()) blazarr::sync_folder(context, std::string(parent_of(path)));
}

std::shared_ptr<const Snapshot> NpyStore::open(std::string_view key) {
  if (key == kV2ArrayKey) {
    const std::shared_ptr<Store> holder = memory_store();
    holder->put(key, document().dump());
    return holder->open(key);
  }
  const std::optional<ByteRange> range = file_ ? range_of(key) : std::nullopt;
  if (!range) return nullptr;
  return std::make_shared<ChunkSnapshot>(file_, *range, product(chunks_) * header_.dtype.size());
}

std::unique_ptr<Transaction> NpyStore::begin(std::string_view key) {
  check_writable(*this, key);
  const std::optional<ByteRange> range = range_of(key);
  if (!range) throw ArgumentError("a .npy file has no such chunk", name(), key);
  return std::make_unique<ChunkTransaction>(path_.context(), open_file(O_WRONLY), *range);
}

FolderListing NpyStore::list_folder(std::string_view folder) {
  if (!folder.empty()) return {};
  FolderListing listing = {.keys = {std::string(kV2ArrayKey)}, .folders = {}};
  const Dims counts = cell_counts(regular_grid(chunks_), header_.shape);
  for (std::int64_t number = 0; number < product(counts); ++number) {
    kKeys.append(cell_position(number, counts), listing.keys.emplace_back());
  }
  return listing;
}

}  // namespace blazarr
