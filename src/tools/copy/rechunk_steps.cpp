#include "tools/copy/rechunk_steps.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "kernel/byte_swap.h"
#include "tools/copy/block_shape.h"

namespace blazarr {
namespace {

using ArrayPointer = std::shared_ptr<const StoredArray>;

// Whether an absent chunk reads the same in both. They may differ in byte order.
bool fills_agree(const StoredArray& a, const StoredArray& b) {
  std::optional<std::string> fill = fill_of(a);
  if (!fill) return false;
  if (const ByteSwap swap(a.dtype(), b.dtype()); !swap.changes_nothing()) {
    swap.apply(bytes_of(*fill), std::as_writable_bytes(std::span(*fill)).data());
  }
  return fill == fill_of(b);
}

// Blosc's LZ4 costs little more than the writes that it saves, but cannot hold 2 GiB.
std::vector<CodecSpec> scratch_codecs(const DataType& dtype, const Shape& chunks) {
  if (dtype.has_variable_size()) {
    return {{.name = dtype.kind() == DataType::Kind::kString ? "vlen-utf8" : "vlen-bytes"},
            {"zstd", Json::object({{"level", 1}, {"checksum", true}})}};
  }
  const CodecSpec blosc = {"blosc", Json::object({{"cname", "lz4"}, {"shuffle", "shuffle"}})};
  if (product(chunks) * dtype.size() > kGiB) return {{.name = "bytes"}, {.name = "crc32c"}};
  return {{.name = "bytes"}, blosc, {.name = "crc32c"}};
}

class RechunkPlanner {
 public:
  explicit RechunkPlanner(const RechunkRequest& request)
      : request_(request),
        source_(request.source),
        target_(request.target),
        shape_(target_->layout().shape),
        from_(source_.array) {}

  std::vector<Step> run() {
    if (product(shape_) == 0) return {};
    const TargetMetadata& target_metadata = request_.target_metadata;
    const StoredChunks& stored_chunks = *request_.source.stored_chunks;
    const bool none_absent =
        stored_chunks.listed() && stored_chunks.is_dense() && !from_->is_sharded();
    if (target_metadata.same_chunks && (none_absent || fills_agree(*from_, *target_))) {
      add(target_metadata.same_objects ? Step::Payload::kObjects : Step::Payload::kChunks, target_,
          one_object());
      return std::move(steps_);
    }
    source_.read_shard_indexes();
    const bool shard_too_large =
        target_->is_sharded() && !fits(max_edges(target_->layout().objects));
    const Shape unit =
        max_edges(shard_too_large ? target_->layout().chunks : target_->layout().objects);
    if (const BlockShape direct = block_of(unit, read_unit_of(*from_));
        direct.repeats > kMaxRepeats) {
      add_intermediate_step(direct, unit);
    }
    const BlockShape block = block_of(unit, read_unit_of(*from_));
    const bool checked = target_metadata.kept_filters && may_change_values(*target_);
    const Step::Payload payload = checked ? Step::Payload::kCheckedValues : Step::Payload::kValues;
    if (shard_too_large) {
      add(payload, smaller_shards_array(block), one_object());
      add(Step::Payload::kChunks, target_, one_object());
    } else {
      add(payload, target_, block.units);
    }
    return std::move(steps_);
  }

 private:
  Dims one_object() const { return Dims(shape_.size(), 1); }

  // Half of the memory is left for the codecs.
  std::uint64_t max_elements() const { return request_.memory / 2 / element_bytes(*target_); }

  bool fits(Shape edges) const {
    std::ranges::transform(edges, shape_, edges.begin(), std::ranges::min);
    return static_cast<std::uint64_t>(product(edges)) <= max_elements();
  }

  BlockShape block_of(const Shape& unit, const Shape& other) const {
    return choose_block({shape_, unit, other, max_elements()});
  }

  void add_intermediate_step(const BlockShape& read, const Shape& unit) {
    const BlockShape written = block_of(read_unit_of(*from_), unit);
    const IntermediateLayout intermediate =
        choose_intermediate_layout(shape_, written.edges, read.edges, element_bytes(*from_),
                                   std::clamp(request_.memory / 64, 64 * kKiB, 2 * kMiB));
    const DataType dtype = from_->dtype();
    add(Step::Payload::kValues,
        next_scratch(*from_, intermediate.shards, intermediate.chunks,
                     scratch_codecs(dtype, intermediate.chunks)),
        one_object());
  }

  ArrayPointer smaller_shards_array(const BlockShape& block) {
    const Layout& layout = target_->layout();
    const Dims counts = cell_counts(layout.chunks, shape_);
    Dims blocks = counts;
    std::ranges::transform(counts, block.units, blocks.begin(), ceil_divide<std::int64_t>);
    // A shard takes several blocks, so that there are few files.
    const Dims joined = slab_within(blocks, max_elements() / 4 / product(block.edges));
    const Shape chunks = max_edges(layout.chunks);
    Shape shards = chunks;
    for (std::size_t axis = 0; axis < shards.size(); ++axis) {
      shards[axis] *= std::min(block.units[axis] * joined[axis], counts[axis]);
    }
    return next_scratch(*target_, shards, chunks, chunk_codecs(target_->metadata()));
  }

  ArrayPointer next_scratch(const StoredArray& like, const Shape& shards, const Shape& chunks,
                            std::vector<CodecSpec> codecs) const {
    const Location& start = request_.scratch;
    return scratch_array({start.store, start.path + std::to_string(steps_.size())}, like, shards,
                         chunks, std::move(codecs));
  }

  void add(Step::Payload payload, const ArrayPointer& to, DimsView block) {
    const bool sparse = source_.is_dense() || fills_agree(*source_.array, *to);
    steps_.emplace_back(payload, from_, to, block, sparse ? std::optional(source_) : std::nullopt,
                        request_.memory);
    from_ = to;
  }

  const RechunkRequest& request_;
  SourceChunks source_;
  ArrayPointer target_;
  const Shape& shape_;
  // What the next step reads.
  ArrayPointer from_;
  std::vector<Step> steps_;
};

}  // namespace

ArrayPointer scratch_array(const Location& place, const StoredArray& like, const Shape& shards,
                           const Shape& chunks, std::vector<CodecSpec> codecs) {
  const Sharding sharding = {.chunk_shape = chunks,
                             .codecs = std::move(codecs),
                             .index_codecs = {{.name = "bytes"}, {.name = "crc32c"}}};
  ArrayMetadata metadata = {.shape = like.layout().shape,
                            .dtype = like.dtype(),
                            .grid = regular_grid(shards),
                            .keys = {.separator = '.'},
                            .fill_value = fill_of(like),
                            .codecs = {{std::string(kShardingCodec), sharding.to_json()}},
                            .dimension_names = {}};
  return std::make_shared<StoredArray>(place.store, place.path, std::move(metadata));
}

std::vector<Step> plan_rechunk_steps(const RechunkRequest& request) {
  return RechunkPlanner(request).run();
}

}  // namespace blazarr
