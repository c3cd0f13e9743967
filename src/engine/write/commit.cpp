#include "engine/write/commit.h"

#include <algorithm>
#include <map>
#include <thread>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/mutex.h"
#include "engine/cache/invalidation.h"
#include "engine/first_read.h"
#include "engine/read/shard_index_cache.h"
#include "kernel/copy.h"
#include "runtime/settings.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

// About how much of a shard one thread prepares before it appends.
constexpr std::uint64_t kBlockBytes = 512 * kKiB;
// A thread claims this many objects at once, so that threads write to different folders and do not
// contend in the kernel.
constexpr std::int64_t kMaxObjectsPerClaim = 256;

// How much of a shard's untouched chunks is fetched at once.
std::uint64_t kept_block_bytes(const StoredArray& array) { return array.io().request_bytes() / 2; }

std::uint64_t usual_object_bytes(const StoredArray& array) {
  const std::uint64_t chunks = std::max<std::uint64_t>(array.index_bytes() / sizeof(ByteRange), 1);
  return saturating_add(saturating_multiply(array.chain().usual_stored_size(), chunks),
                        array.index_bytes());
}

std::uint64_t scratch_bytes(const StoredArray& array, bool keeps_chunks = true) {
  if (!array.is_sharded()) return array.chain().scratch_bytes();
  const std::uint64_t block =
      std::min(keeps_chunks ? kept_block_bytes(array) : kBlockBytes, usual_object_bytes(array));
  return saturating_add(array.chain().scratch_bytes(), block + 6 * array.index_bytes());
}

ByteSpan encode_fill(const StoredArray& array, DimsView object, EncodeScratch& scratch) {
  Dims shape;
  for (const AxisGrid& grid : array.layout().chunks)
    shape.push_back(grid.edge(object[shape.size()]));
  std::optional<CodecChain> own;
  const CodecChain& chain = array.chain(shape, own);
  const MutableByteSpan chunk = scratch.elements.reserve(chain.decoded_format().max_size);
  fill(chunk, array.fill().element());
  return chain.encode(chunk, scratch.encoding);
}

bool commit_plain_chunk(const StoredArray& array, DimsView object, Transaction& transaction,
                        const ObjectEdit& edit) {
  if (edit.append_directly(transaction)) return transaction.commit();
  std::shared_ptr<const Snapshot> snapshot;
  std::optional<SnapshotInput> input;
  const auto old = [&]() -> CodecInput* {
    snapshot = transaction.current_for(first_read_of_chunk(array.chain()));
    if (snapshot == nullptr) return nullptr;
    input.emplace(*snapshot);
    // No codec may make a request, since it might run on a CPU worker. A chunk that is too large is
    // left for the chain to refuse.
    if (array.io().fetches_ahead() && input->size() <= array.chain().max_stored_size())
      input->all();
    return &*input;
  };
  EncodeScratch scratch;
  std::optional<ByteSpan> encoded = edit.encode(0, old, scratch);
  if (!encoded && transaction.erases_safely()) return transaction.commit_erase();
  if (!encoded) encoded = encode_fill(array, object, scratch);
  trace::count(trace::Counter::kBytesWritten, encoded->size());
  transaction.expect_rewrite(0);
  transaction.append(*encoded);
  return transaction.commit();
}

// Makes the blocks of a shard append in order. Only the thread whose block is next is woken.
class AppendOrder {
 public:
  void wait_for(std::int64_t block) {
    // An append takes about as long as waking a thread, so the next block's thread spins first.
    constexpr std::chrono::microseconds kUsualTurn(300);
    if (next_ + 1 == block) {
      const auto end = std::chrono::steady_clock::now() + kUsualTurn;
      while (next_ != block && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    }
    while (next_ != block) {
      checkpoint();
      const MutexLock lock(mutex_);
      waiting_[block].wait_for(mutex_, kCheckpointInterval, [&] { return next_ == block; });
      waiting_.erase(block);
    }
  }

  void pass() {
    const MutexLock lock(mutex_);
    const auto next = waiting_.find(++next_);
    if (next != waiting_.end()) next->second.notify_one();
  }

 private:
  Mutex mutex_;
  std::map<std::int64_t, CondVar> waiting_ GUARDED_BY(mutex_);
  std::atomic<std::int64_t> next_ = 0;
};

// Gives the chunks of the shard that is being replaced, one at a time.
class OldChunks {
 public:
  OldChunks(const StoredArray& array, const Snapshot& shard) : array_(array), shard_(shard) {}

  CodecInput& at(ByteRange range) {
    if (!array_.io().fetches_ahead() || range.size > array_.chain().max_stored_size()) {
      window_ = {};
      return stored_.emplace(shard_, range);
    }
    // The chunks that follow are likely to be next, and come with the same request.
    if (!stored_ || range.offset < window_.offset || range.end() > window_.end()) {
      window_ = {.offset = range.offset,
                 .size = std::clamp(kBlockBytes, range.size, shard_.size() - range.offset)};
      stored_.emplace(shard_, window_);
    }
    return fetched_.emplace(stored_->all().subspan(range.offset - window_.offset, range.size));
  }

 private:
  const StoredArray& array_;
  const Snapshot& shard_;
  ByteRange window_;
  std::optional<SnapshotInput> stored_;
  std::optional<MemoryInput> fetched_;
};

class ShardWriter {
 public:
  ShardWriter(const StoredArray& array, const ShardFormat& format, const ObjectEdit& edit,
              Transaction& transaction)
      : array_(array),
        format_(format),
        edit_(edit),
        transaction_(transaction),
        index_(format.slot_count()) {}

  bool commit() {
    std::vector<ObjectEdit::Target> targets = edit_.targets();
    std::ranges::sort(targets, {}, &ObjectEdit::Target::slot);
    if (edit_.coverage() != Coverage::kWhole) open_old_shard();
    transaction_.expect_rewrite(format_.index_first() ? format_.index_size() : 0);
    list_chunks(targets);
    const std::vector<std::span<Chunk>> blocks = cut_into_blocks();
    // Blocks are appended in order, so more I/O threads than cores gain little, and none if there
    // is nothing to fetch. The loop gets up to twice this many threads.
    const int useful =
        old_ != nullptr ? std::max(setting::threads(), 4) : ceil_divide(setting::threads(), 2);
    const int io_concurrency = std::min(array_.io().requests_at_once(), useful);
    parallel_for(std::ssize(blocks),
                 {.bytes_per_thread = scratch_bytes(array_, old_ != nullptr),
                  .io_concurrency = io_concurrency},
                 [&](std::int64_t block, std::int64_t) { write_block(block, blocks[block]); });
    if (size_ == 0 && transaction_.erases_safely()) return transaction_.commit_erase();
    ChainScratch scratch;
    const ByteSpan index = format_.encode_index(index_, scratch);
    const bool has_placeholder = format_.index_first() && size_ > 0;
    trace::count(trace::Counter::kBytesWritten, size_ + (has_placeholder ? 0 : index.size()));
    if (has_placeholder) {
      transaction_.rewrite_start(index);
    } else {
      transaction_.append(index);
    }
    return transaction_.commit();
  }

 private:
  static constexpr std::int64_t kKept = -1;

  // A chunk of the new shard: edited, or kept from `old`.
  struct Chunk {
    std::int64_t slot = 0;
    std::int64_t number = kKept;
    ByteRange old = {};
    // Its encoded size, once that is known. It stays empty if the chunk is left out.
    std::optional<std::uint64_t> size = {};
  };

  // Runs `read`, and ignores damage if the edit replaces all that is within the array's shape.
  void unless_replaced(FunctionRef<void()> read) const {
    try {
      read();
    } catch (const CorruptChunkError&) {
      if (edit_.coverage() == Coverage::kPart) throw;
    }
  }

  void open_old_shard() {
    old_ = transaction_.current_for(first_read_of_shard(format_, kept_block_bytes(array_)));
    if (old_ != nullptr) unless_replaced([&] { old_index_ = read_shard_index(format_, *old_); });
  }

  void list_chunks(std::span<const ObjectEdit::Target> targets) {
    std::int64_t slot = 0;
    const auto keep_up_to = [&](std::int64_t end) {
      for (; old_index_ && slot < end; ++slot) {
        if (old_index_->is_empty(slot)) continue;
        unless_replaced([&] {
          const ByteRange range = old_index_->find(slot).value_or(ByteRange());
          chunks_.push_back({.slot = slot, .old = range, .size = range.size});
        });
      }
      slot = end + 1;
    };
    for (const ObjectEdit::Target& target : targets) {
      keep_up_to(target.slot);
      chunks_.push_back({.slot = target.slot, .number = target.number});
    }
    keep_up_to(format_.slot_count());
  }

  // A block is either edited chunks, or kept chunks that are adjacent in the old shard.
  std::vector<std::span<Chunk>> cut_into_blocks() {
    std::vector<std::span<Chunk>> blocks;
    std::uint64_t bytes = 0;
    for (Chunk& chunk : chunks_) {
      const bool kept = chunk.number == kKept;
      const std::uint64_t size = kept ? chunk.old.size : array_.chain().decoded_format().max_size;
      const Chunk* last = blocks.empty() ? nullptr : &blocks.back().back();
      const std::uint64_t most = kept ? kept_block_bytes(array_) : kBlockBytes;
      if (last != nullptr && bytes + size <= most && kept == (last->number == kKept) &&
          (!kept || last->old.end() == chunk.old.offset)) {
        blocks.back() = {blocks.back().data(), blocks.back().size() + 1};
        bytes += size;
      } else {
        blocks.emplace_back(&chunk, 1);
        bytes = size;
      }
    }
    return blocks;
  }

  void write_block(std::int64_t number, std::span<Chunk> block) {
    if (block.front().number == kKept) {
      copy_kept(number, block);
    } else {
      encode_edited(number, block);
    }
    append_order_.pass();
  }

  void copy_kept(std::int64_t number, std::span<const Chunk> block) {
    const std::uint64_t begin = block.front().old.offset;
    const std::uint64_t end = block.back().old.end();
    const SnapshotInput old(*old_, {.offset = begin, .size = end - begin});
    const std::uint64_t step = kept_block_bytes(array_);
    Scratch scratch;
    const auto fetch = [&](std::uint64_t at) {
      return old.fetch(at - begin, scratch.reserve(std::min(step, end - at)));
    };
    trace::count(trace::Counter::kBytesRewritten, end - begin);
    const ByteSpan first = fetch(begin);
    take_turn(number, block);
    transaction_.append(first);
    for (std::uint64_t at = begin + step; at < end; at += step) {
      checkpoint();
      transaction_.append(fetch(at));
    }
  }

  void encode_edited(std::int64_t number, std::span<Chunk> block) {
    EncodeScratch scratch;
    Scratch joined;
    ByteSpan bytes;
    std::optional<OldChunks> old_chunks;
    if (old_index_) old_chunks.emplace(array_, *old_);
    for (Chunk& chunk : block) {
      const auto old = [&]() -> CodecInput* {
        const auto range = old_index_ ? old_index_->find(chunk.slot) : std::nullopt;
        return range && old_chunks ? &old_chunks->at(*range) : nullptr;
      };
      const std::optional<ByteSpan> encoded = edit_.encode(chunk.number, old, scratch);
      if (!encoded) continue;
      chunk.size = encoded->size();
      if (block.size() == 1) {
        bytes = *encoded;
        break;
      }
      const std::size_t size = bytes.size() + encoded->size();
      const MutableByteSpan buffer =
          joined.grow(std::max(std::bit_ceil(size), kBlockBytes), bytes.size());
      copy_bytes(*encoded, buffer.data() + bytes.size());
      bytes = buffer.first(size);
    }
    take_turn(number, block);
    if (!bytes.empty()) transaction_.append(bytes);
  }

  // Waits until the block is next, and enters its chunks in the index.
  void take_turn(std::int64_t number, std::span<const Chunk> block) {
    append_order_.wait_for(number);
    for (const Chunk& chunk : block) {
      if (!chunk.size) continue;
      if (size_ == 0 && format_.index_first()) {
        size_ = format_.index_size();
        transaction_.append(std::vector<std::byte>(size_));
      }
      index_.set(chunk.slot, {.offset = size_, .size = *chunk.size});
      size_ += *chunk.size;
    }
  }

  const StoredArray& array_;
  const ShardFormat& format_;
  const ObjectEdit& edit_;
  Transaction& transaction_;
  std::shared_ptr<const Snapshot> old_;
  std::optional<ShardIndex> old_index_;
  std::vector<Chunk> chunks_;
  AppendOrder append_order_;
  ShardIndex index_;
  std::uint64_t size_ = 0;
};

}  // namespace

void commit(const StoredArray& array, DimsView object, const ObjectEdit& edit) {
  const std::string key = array.key(object);
  const auto slots = [&] {
    std::vector<std::int64_t> edited;
    for (const ObjectEdit::Target& target : edit.targets()) edited.push_back(target.slot);
    return edited;
  };
  const ObjectInvalidation invalidation(array, key, slots);
  array.at_key(key, [&] {
    retry_on_conflict([&] {
      const trace::Span span(trace::Stage::kCommit);
      trace::count(trace::Counter::kRequests);
      const std::unique_ptr<Transaction> transaction = array.store().begin(key);
      transaction->set_contents(edit.contents());
      if (!array.is_sharded()) return commit_plain_chunk(array, object, *transaction, edit);
      std::optional<ShardFormat> own;
      return ShardWriter(array, array.shard_format(object, own), edit, *transaction).commit();
    });
  });
  // An open descriptor would keep the old shard's space on the disk.
  if (array.is_sharded()) forget_shard(array, key);
}

ParallelOptions commit_loop(const StoredArray& array) {
  // A commit holds some of the old object, and parts of the new one.
  const std::uint64_t in_transit = 2 * array.io().bytes_in_transit(usual_object_bytes(array));
  return array.io().loop({.max_grain = array.is_sharded() ? 1 : kMaxObjectsPerClaim,
                          .bytes_per_thread = saturating_add(scratch_bytes(array), in_transit),
                          .calling_thread_only = array.chain().needs_calling_thread()});
}

}  // namespace blazarr
