#include "store/icechunk/manifest.h"

#include <fmt/format.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "codec/compressors/contexts.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace blazarr::icechunk {
namespace {

// The fields of the schema's tables.
namespace of_manifest {
constexpr int kId = 0, kArrays = 1, kDictionary = 2, kCompression = 3;
}
namespace of_array {
constexpr int kNode = 0, kChunks = 1;
}
namespace of_chunk {
constexpr int kIndex = 0, kInline = 1, kOffset = 2, kLength = 3, kChunk = 4, kLocation = 5,
              kEtag = 6, kLastModified = 7, kCompressedLocation = 8;
}

ChunkIndex index_at(const Table::List& chunks, std::size_t i) {
  const ChunkIndex index = chunks[i].items<std::uint32_t>(of_chunk::kIndex);
  if (index.size() > kMaxRank) throw_damaged("a chunk has too many axes");
  return index;
}

std::size_t first_not_below(const Table::List& chunks, ChunkIndex index) {
  std::size_t low = 0;
  for (std::size_t high = chunks.size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (std::ranges::lexicographical_compare(index_at(chunks, middle), index)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

Manifest::Manifest(std::shared_ptr<const MetadataFile> file, std::string_view name)
    : file_(std::move(file)) {
  const Table root = file_->root();
  if (name_of(root.id(of_manifest::kId)) != name) throw_damaged("it is another manifest");
  const auto compression = root.number<std::uint8_t>(of_manifest::kCompression, 1);
  if (compression > 1)
    throw UnsupportedError(
        fmt::format("Icechunk's compression number {} for locations", compression));
  compresses_locations_ = compression == 1;
  if (const std::string_view bytes = root.text(of_manifest::kDictionary); !bytes.empty()) {
    dictionary_.reset(ZSTD_createDDict(bytes.data(), bytes.size()), &ZSTD_freeDDict);
    if (!dictionary_) throw_damaged("its dictionary is not zstd's");
  }
  const Table::List arrays = root.list(of_manifest::kArrays);
  // Arrays could share one list, and so make the check take quadratic time.
  std::size_t total = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Table::List chunks = arrays[i].list(of_array::kChunks);
    total += chunks.size();
    if (total > size() / sizeof(std::uint32_t))
      throw_damaged("it lists more chunks than it can hold");
    ChunkIndex before;
    for (std::size_t k = 0; k < chunks.size(); ++k) {
      if (k % 4096 == 0) checkpoint();
      const ChunkIndex index = index_at(chunks, k);
      if (k > 0 && !std::ranges::lexicographical_compare(before, index))
        throw_damaged("its chunks are out of order");
      before = index;
    }
    arrays_.emplace_back(arrays[i].id(of_array::kNode, kNodeIdBytes), chunks);
  }
  std::ranges::sort(arrays_, {}, [](const auto& array) { return array.first; });
}

std::optional<Table::List> Manifest::chunks_of(std::string_view node) const {
  const auto found =
      std::ranges::lower_bound(arrays_, node, {}, [](const auto& array) { return array.first; });
  return found != arrays_.end() && found->first == node ? std::optional(found->second)
                                                        : std::nullopt;
}

std::string Manifest::expand(std::string_view location) const {
  if (!compresses_locations_) return std::string(location);
  std::array<char, 8 * kKiB> text;  // NOLINT(*-member-init)
  const Borrowed<ZstdDecoder> decoder;
  const std::size_t size =
      ZSTD_decompress_usingDDict(decoder->get(), text.data(), text.size(), location.data(),
                                 location.size(), dictionary_.get());
  if (ZSTD_isError(size) != 0)
    throw_damaged("a location cannot be decompressed, or has over 8 KiB");
  return {text.data(), size};
}

std::optional<ChunkRef> Manifest::find(std::string_view node, ChunkIndex index) const {
  const std::optional<Table::List> chunks = chunks_of(node);
  if (!chunks) return std::nullopt;
  const std::size_t place = first_not_below(*chunks, index);
  if (place == chunks->size() || !std::ranges::equal(index_at(*chunks, place), index))
    return std::nullopt;
  const Table chunk = (*chunks)[place];
  if (chunk.has(of_chunk::kInline)) return ChunkRef{.bytes = chunk.text(of_chunk::kInline)};
  ChunkRef found = {.range = {chunk.number<std::uint64_t>(of_chunk::kOffset),
                              chunk.number<std::uint64_t>(of_chunk::kLength)},
                    .etag = chunk.text(of_chunk::kEtag),
                    .last_modified = chunk.number<std::uint32_t>(of_chunk::kLastModified)};
  if (chunk.has(of_chunk::kChunk)) {
    found.chunk = name_of(chunk.id(of_chunk::kChunk));
  } else if (chunk.has(of_chunk::kCompressedLocation)) {
    found.location = expand(chunk.text(of_chunk::kCompressedLocation));
  } else {
    found.location = chunk.text(of_chunk::kLocation);
  }
  if (found.chunk.empty() && found.location.empty())
    throw UnsupportedError("a chunk of Icechunk that is neither inline, native nor virtual");
  return found;
}

void Manifest::list(std::string_view node, ChunkIndex prefix,
                    FunctionRef<void(ChunkIndex)> visit) const {
  const std::optional<Table::List> chunks = chunks_of(node);
  if (!chunks) return;
  for (std::size_t i = first_not_below(*chunks, prefix); i < chunks->size(); ++i) {
    const ChunkIndex index = index_at(*chunks, i);
    if (index.size() < prefix.size() || !std::ranges::equal(index.first(prefix.size()), prefix))
      return;
    visit(index);
  }
}

}  // namespace blazarr::icechunk
