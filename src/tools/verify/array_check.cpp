#include "tools/verify/array_check.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "engine/read/decode.h"
#include "engine/read/read.h"
#include "tools/verify/checks.h"

namespace blazarr {
namespace {

std::string_view bare_name(const CodecSpec& codec) {
  const std::string_view name = codec.name;
  return name.starts_with(kNumcodecsPrefix) ? name.substr(kNumcodecsPrefix.size()) : name;
}

bool always_has_checksum(const CodecSpec& codec) {
  constexpr auto kChecked = std::to_array<std::string_view>(
      {"adler32", "bz2", "crc32", "crc32c", "fletcher32", "gzip", "jenkins_lookup3", "zlib"});
  const auto setting = [&](std::string_view name, const Json& fallback) {
    const Json* value = codec.configuration.find(name);
    return value != nullptr ? *value : fallback;
  };
  const std::string_view name = bare_name(codec);
  if (name == "lzma") return setting("format", 1) == Json(1) && setting("check", -1) != Json(0);
  if (name == "zstd") return setting("checksum", false) == Json(true);
  return std::ranges::find(kChecked, name) != kChecked.end();
}

bool starts_with_checked_zstd_frame(ByteSpan chunk) {
  constexpr std::uint32_t kMagic = 0xFD2FB528;
  constexpr std::byte kChecksumFlag{4};
  return chunk.size() > sizeof(kMagic) && load_le<std::uint32_t>(chunk.data()) == kMagic &&
         (chunk[sizeof(kMagic)] & kChecksumFlag) == kChecksumFlag;
}

}  // namespace

class ArrayCheck::Sink final : public ChunkSink {
 public:
  Sink(ArrayCheck& check, const Plan::Object& object)
      : check_(check),
        absent_(object.piece_count()),
        chunks_{object.chunk(0), box_at(object.chunk(object.piece_count() - 1)).end} {}

  void take_decoded(const Placement& placement, const std::byte* chunk) const override {
    absent_[chunks_.number_of(placement.position)] = chunk == nullptr;
  }

  void take_encoded(const Placement& placement, const CodecChain& chain,
                    CodecInput& encoded) const override {
    absent_[chunks_.number_of(placement.position)] = false;
    ChainScratch scratch;
    decode_whole(chain, encoded, scratch);
    if (check_.checksums_ == Checksums::kAll || check_.lacks_checksum_) return;
    std::array<std::byte, 5> start = {};
    if (check_.checksums_ == Checksums::kNone || encoded.size() < start.size() ||
        !starts_with_checked_zstd_frame(encoded.fetch(0, start))) {
      check_.lacks_checksum_ = true;
    }
  }

  std::int64_t absent_count() const { return std::ranges::count(absent_, 1); }

 private:
  ArrayCheck& check_;
  // This is a flag for each chunk and not a count, since chunks come again if a writer replaces the
  // object meanwhile.
  mutable std::vector<std::uint8_t> absent_;
  Box chunks_;
};

ArrayCheck::ArrayCheck(std::shared_ptr<const StoredArray> array, const VerifyOptions& options,
                       Findings& findings)
    : array_(std::move(array)),
      require_all_(options.require_all),
      findings_(findings),
      checksums_(checksums_of(array_->metadata().codecs, array_->metadata().grid)) {}

// Format 2 does not say whether zstd's frames have checksums, so each frame is checked.
auto ArrayCheck::checksums_of(const std::vector<CodecSpec>& codecs, const ChunkGrid& grid)
    -> Checksums {
  if (codecs.empty()) return Checksums::kNone;
  if (bare_name(codecs.back()) == "zstd" &&
      std::none_of(codecs.begin(), codecs.end() - 1, always_has_checksum)) {
    return Checksums::kInZstdFrames;
  }
  if (std::ranges::any_of(codecs, always_has_checksum)) return Checksums::kAll;
  if (codecs.size() > 1 || codecs[0].name != kShardingCodec) return Checksums::kNone;
  const Sharding sharding = Sharding::parse(codecs[0].configuration, grid);
  return checksums_of(sharding.codecs, regular_grid(sharding.chunk_shape));
}

void ArrayCheck::list() {
  findings_.attempt(array_->path(), [&] {
    const StoredChunks& stored_chunks = stored_chunks_.emplace(*array_);
    if (!stored_chunks.listed())
      findings_.edit([](VerifyReport& report) { report.listed = false; });
    find_strays(*array_, stored_chunks, findings_);
    for (const std::exception_ptr& fault : stored_chunks.faults()) {
      findings_.attempt(array_->path(), [&] { std::rethrow_exception(fault); });
    }
  });
}

TaskGroup ArrayCheck::decoding() {
  if (!stored_chunks_) return {};
  const Layout& layout = array_->layout();
  const std::int64_t count = stored_chunks_->stored_count();
  const std::uint64_t object_bytes = product(max_edges(layout.objects)) * layout.item_size;
  return {.count = count,
          .bytes = std::min(saturating_multiply(count, object_bytes),
                            product(layout.shape) * layout.item_size),
          .run = [this](std::int64_t i) { decode(stored_chunks_->position(i)); }};
}

void ArrayCheck::decode(const Dims& position) {
  const Layout& layout = array_->layout();
  const Plan plan = plan_box(layout, elements_of(box_at(position), layout.objects, layout.shape));
  const Sink sink(*this, plan.object(0));
  const std::string key = array_->key(position);
  if (!findings_.attempt(key, [&] { read(*array_, plan, sink, CacheUse::kNone); })) {
    present_ += plan.piece_count();
    return;
  }
  const std::int64_t absent = sink.absent_count();
  decoded_ += plan.piece_count() - absent;
  present_ += plan.piece_count() - absent;
  if (absent == plan.piece_count() || (absent > 0 && require_all_)) findings_.add_missing(key);
}

void ArrayCheck::list_missing(const StoredChunks& chunks) const {
  for (std::int64_t number = 0, next = 0; number < product(chunks.counts()); ++number) {
    if (next < chunks.stored_count() && chunks.stored(next) == number) {
      ++next;
    } else if (!findings_.add_missing(array_->key(cell_position(number, chunks.counts())))) {
      return;
    }
  }
}

void ArrayCheck::finish() {
  if (!stored_chunks_) return;
  if (!stored_chunks_->is_dense()) list_missing(*stored_chunks_);
  const Layout& layout = array_->layout();
  const std::int64_t missing = product(cell_counts(layout.chunks, layout.shape)) - present_;
  findings_.edit([&](VerifyReport& report) {
    report.chunks_decoded += decoded_;
    report.chunks_missing = checked_add(report.chunks_missing, missing).value_or(INT64_MAX);
    if (lacks_checksum_) report.without_checksums.push_back(array_->path());
  });
}

}  // namespace blazarr
