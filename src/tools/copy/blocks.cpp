#include "tools/copy/blocks.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "engine/read/read.h"
#include "engine/read/scatter.h"
#include "engine/write/chunk_builder.h"
#include "kernel/byte_swap.h"

namespace blazarr {
namespace {

// Encodes the chunks from values in memory.
class NewChunks final : public WholeObjectEdit {
 public:
  NewChunks(const StoredArray& array, const Plan::Object& object, const std::byte* values,
            bool checked)
      : WholeObjectEdit(object), array_(array), values_(values), checked_(checked) {}

  std::optional<ByteSpan> encode(std::int64_t number, OldChunk /*old*/,
                                 EncodeScratch& scratch) const override {
    Placement placement;
    object().place(number, placement);
    ChunkBuilder chunk(array_, placement.shape, {}, scratch);
    const Coverage covered = object().coverage(number, placement);
    std::optional<ByteSpan> encoded;
    if (covered == Coverage::kWhole) {
      encoded = chunk.encode_whole(placement.piece, values_);
    } else {
      if (!chunk.load([]() -> CodecInput* { return nullptr; }, covered)) chunk.clear();
      chunk.add(placement.piece, values_);
      encoded = chunk.encode();
    }
    if (encoded && checked_) check(placement, *encoded, scratch.decoding);
    return encoded;
  }

 private:
  void check(const Placement& placement, ByteSpan encoded, ChainScratch& scratch) const {
    std::optional<CodecChain> own;
    const CodecChain& chain = array_.chain(placement.shape, own);
    MemoryInput input(encoded);
    const ByteSpan decoded = chain.decode(input, scratch);
    placement.piece.for_each_run([&](std::int64_t in_chunk, std::int64_t in_values) {
      if (std::memcmp(&decoded[in_chunk], values_ + in_values, placement.piece.run) == 0) return;
      throw UnsupportedError(
          "the source's filters would change values when they encode them again; copy with no "
          "filters, or name them to accept that");
    });
  }

  const StoredArray& array_;
  const std::byte* values_;
  bool checked_;
};

void bisect(Box blocks, const Dims& counts, FunctionRef<bool(const Box&)> has_data,
            std::vector<std::int64_t>& found) {
  checkpoint();
  if (!has_data(blocks)) return;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    const std::int64_t length = blocks.end[axis] - blocks.begin[axis];
    if (length == 1) continue;
    Box first = blocks;
    first.end[axis] = blocks.begin[axis] += length / 2;
    bisect(first, counts, has_data, found);
    return bisect(blocks, counts, has_data, found);
  }
  found.push_back(cell_number(blocks.begin, counts));
}

}  // namespace

std::uint64_t element_bytes(const StoredArray& array) {
  constexpr std::uint64_t kUsualString = 128;
  const DataType& dtype = array.dtype();
  return dtype.has_variable_size() ? kUsualString : std::max<std::uint64_t>(dtype.size(), 1);
}

std::uint64_t reading_bytes(const StoredArray& array) {
  const bool in_parts = array.chain().is_uncompressed() && !array.io().fetches_ahead();
  return in_parts ? 0 : array.chain().scratch_bytes();
}

Shape read_unit_of(const StoredArray& array) {
  constexpr std::uint64_t kWorthARead = 64 * kKiB;
  Shape unit = max_edges(array.layout().chunks);
  if (!array.chain().is_uncompressed() || array.io().fetches_ahead()) return unit;
  for (const std::size_t axis : array.layout().axis_order) {
    if (product(unit) / unit[axis] * element_bytes(array) < kWorthARead) break;
    unit[axis] = 1;
  }
  return unit;
}

std::optional<std::string> fill_of(const StoredArray& array) {
  const std::string& stored = array.chain().decoded_format().fill_value;
  const Converter* converter = array.converter();
  if (converter == nullptr) return stored;
  if (!converter->is_uniform()) return std::nullopt;
  std::string converted(array.dtype().size(), '\0');
  converter->apply(bytes_of(stored), reinterpret_cast<std::byte*>(converted.data()));
  return converted;
}

std::vector<std::int64_t> find_blocks(const Dims& counts, FunctionRef<bool(const Box&)> has_data) {
  std::vector<std::int64_t> found;
  bisect({.begin = Dims(counts.size()), .end = counts}, counts, has_data, found);
  return found;
}

void read_block(const StoredArray& array, const Box& elements, const DataType& dtype,
                MutableByteSpan values, StringPool* strings) {
  read(array, plan_box(array.layout(), elements, dtype.size()),
       Scatter(array, values.data(), {.strings = dtype.has_variable_size() ? strings : nullptr}),
       CacheUse::kNone);
  if (const ByteSwap swap(array.dtype(), dtype); !swap.changes_nothing())
    swap.apply(values, values.data());
}

void write_block(const StoredArray& array, const Box& elements, const std::byte* values,
                 FunctionRef<bool(const Box&)> has_data, bool checked) {
  const Layout& layout = array.layout();
  const Plan plan = plan_box(layout, elements);
  ParallelOptions options = commit_loop(array);
  options.max_grain = 1;
  parallel_for(plan.object_count(), options, [&](std::int64_t number, std::int64_t) {
    const Plan::Object object = plan.object(number);
    if (has_data(elements_of(box_at(object.position()), layout.objects, layout.shape)))
      commit(array, object.position(), NewChunks(array, object, values, checked));
  });
}

}  // namespace blazarr
