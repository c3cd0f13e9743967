#include "codec/chain.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "codec/elements.h"
#include "codec/registry.h"
#include "codec/structural_codecs.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

CodecDefinition definition_of(const CodecSpec& spec, const DataType& dtype) {
  std::optional<CodecDefinition> definition;
  if (dtype.kind() == DataType::Kind::kObject) definition = find_object_codec(spec.name);
  if (!definition) definition = find_codec(spec.name);
  if (!definition) throw UnknownCodecError(fmt::format("unknown codec '{}'", spec.name));
  return std::move(*definition);
}

std::unique_ptr<Codec> make_codec(const CodecSpec& spec, const CodecDefinition& definition,
                                  const CodecContext& context) {
  try {
    return definition.make(context);
  } catch (const MetadataError& error) {
    throw MetadataError(fmt::format("codec '{}': {}", spec.name, error.cause()));
  }
}

void check_position(const CodecSpec& spec, CodecKind kind, bool serialized) {
  if (serialized == (kind == CodecKind::kBytesToBytes)) return;
  throw MetadataError(
      fmt::format("codecs: '{}' cannot come {} the array-to-bytes codec, of which there is one",
                  spec.name, serialized ? "after" : "before"));
}

void check_chunk_size(std::uint64_t size) {
  if (size <= setting::max_chunk_bytes()) return;
  throw LimitError(fmt::format("a decoded chunk of {} is over max_chunk_bytes, which is {}",
                               format_size(size), format_size(setting::max_chunk_bytes())));
}

// A variable-size element holds a pointer, which only a codec made for such elements may see.
bool holds_pointers(const ChunkFormat& format) { return format.dtype.has_variable_size(); }

// Limits `bound` to a size that few chunks exceed. A chunk of strings has no known size, and its
// bound is far above its usual size.
std::uint64_t usual_size(std::uint64_t bound, const ChunkFormat& decoded) {
  constexpr std::uint64_t kFraming = 256;
  return std::min(bound, saturating_add(saturating_multiply(decoded.max_size, 4), kFraming));
}

}  // namespace

ByteSpan MemoryInput::fetch(std::uint64_t offset, MutableByteSpan buffer) const {
  check_within_input({.offset = offset, .size = buffer.size()}, bytes_.size());
  return bytes_.subspan(offset, buffer.size());
}

void check_within_input(ByteRange wanted, std::uint64_t size) {
  if (wanted.offset <= size && wanted.size <= size - wanted.offset) return;
  throw CorruptChunkError(fmt::format("truncated: {} bytes are needed at offset {}, and it has {}",
                                      wanted.size, wanted.offset, size));
}

void check_decoded_size(std::uint64_t actual, std::uint64_t expected) {
  if (actual == expected) return;
  throw CorruptChunkError(fmt::format("it has {} bytes where {} are expected", actual, expected));
}

// Gives `destination` to a codec that asks for exactly its size, and scratch memory otherwise.
class ChainScratch::Output final : public CodecOutput {
 public:
  Output(ChainScratch& owner, std::size_t stage, std::uint64_t limit,
         MutableByteSpan destination = {})
      : owner_(owner), scratch_(owner.for_stage(stage)), limit_(limit), destination_(destination) {}

  MutableByteSpan reserve(std::uint64_t size) override {
    in_destination_ = !destination_.empty() && size == destination_.size();
    return in_destination_ ? destination_ : grow(size, 0);
  }

  MutableByteSpan grow(std::uint64_t size, std::uint64_t used) override {
    if (size > limit_) {
      throw CorruptChunkError(fmt::format("it decodes to more than the {} bytes expected", limit_));
    }
    if (!std::exchange(in_destination_, false)) return scratch_.grow(size, used);
    const MutableByteSpan buffer = scratch_.reserve(size);
    copy_bytes(destination_.first(used), buffer.data());
    return buffer;
  }

  StringPool& strings() override {
    return owner_.strings_ ? *owner_.strings_ : owner_.strings_.emplace();
  }

 private:
  ChainScratch& owner_;
  Scratch& scratch_;
  std::uint64_t limit_;
  MutableByteSpan destination_;
  bool in_destination_ = false;
};

Scratch& ChainScratch::for_stage(std::size_t stage) {
  if (stage < buffers_.size()) return buffers_.at(stage);
  stage -= buffers_.size();
  while (more_buffers_.size() <= stage) more_buffers_.push_back(std::make_unique<Scratch>());
  return *more_buffers_[stage];
}

CodecChain::CodecChain(const std::vector<CodecSpec>& specs, const ChunkFormat& decoded,
                       const ChainOptions& options)
    : decoded_(decoded), encoded_(decoded), axis_order_(decoded.shape.size()) {
  constexpr std::size_t kMaxCodecs = 64;
  if (specs.size() > kMaxCodecs) throw LimitError(fmt::format("over {} codecs", kMaxCodecs));
  check_chunk_size(decoded.max_size);
  std::iota(axis_order_.begin(), axis_order_.end(), 0);
  bool serialized = false;
  for (const CodecSpec& spec : specs) {
    const CodecDefinition definition = definition_of(spec, encoded_.dtype);
    if (options.zarr_format == 3) check_position(spec, definition.kind, serialized);
    if (holds_pointers(encoded_) && definition.kind == CodecKind::kBytesToBytes) break;
    serialized |= definition.kind == CodecKind::kArrayToBytes;
    add(spec, definition, options);
    if (serialized && holds_pointers(encoded_)) encoded_.dtype = DataType::of<std::uint8_t>();
  }
  if (holds_pointers(encoded_) || (options.zarr_format == 3 && !serialized)) {
    throw MetadataError(fmt::format("codecs: none turns {} into bytes", decoded.dtype.name()));
  }
  if (stages_.empty()) {
    add_stage("bytes", std::make_unique<BytesCodec>(encoded_, encoded_.dtype), encoded_);
  }
  uncompressed_ = stages_.size() == 1 && dynamic_cast<BytesCodec*>(stages_[0].codec.get());
  scratch_bytes_ = usual_stored_size();
  for (const Stage& stage : stages_) {
    // Checking for lost values decodes the output again, into a second buffer.
    const std::uint64_t copies = stage.narrowing != nullptr ? 2 : 1;
    scratch_bytes_ = saturating_add(
        scratch_bytes_, saturating_multiply(usual_size(stage.max_decoded_size, decoded), copies));
  }
}

std::uint64_t CodecChain::usual_stored_size() const {
  return usual_size(encoded_.max_size, decoded_);
}

std::uint64_t CodecChain::max_stored_size() const {
  return saturating_add(saturating_multiply(encoded_.max_size, 2), kMiB);
}

void CodecChain::add(const CodecSpec& spec, const CodecDefinition& definition,
                     const ChainOptions& options) {
  std::unique_ptr<Codec> codec = make_codec(spec, definition,
                                            {.decoded = encoded_,
                                             .configuration = spec.configuration,
                                             .zarr_format = options.zarr_format,
                                             .creating = options.creating});
  if (options.creating) {
    specs_.push_back({spec.name == "endian" ? "bytes" : spec.name, codec->configuration()});
  }
  const ChunkFormat decoded = std::exchange(encoded_, codec->encoded_format());
  if (definition.kind == CodecKind::kArrayToArray) check_chunk_size(encoded_.size.value_or(0));

  const auto* bytes = dynamic_cast<const BytesCodec*>(codec.get());
  const auto* transpose = dynamic_cast<const TransposeCodec*>(codec.get());
  if (transpose != nullptr && options.fold_transposes && stages_.empty()) {
    const std::vector<std::size_t> before = axis_order_;
    for (std::size_t i = 0; i < before.size(); ++i) axis_order_[i] = before[transpose->order()[i]];
  } else if (bytes == nullptr || !bytes->changes_nothing()) {
    add_stage(spec.name, std::move(codec), decoded);
    keeps_order_ &= definition.kind == CodecKind::kArrayToArray && transpose == nullptr;
  }
}

void CodecChain::add_stage(std::string name, std::unique_ptr<Codec> codec,
                           const ChunkFormat& decoded) {
  needs_calling_thread_ |= codec->needs_calling_thread();
  const auto* narrowing = dynamic_cast<const NarrowingCodec*>(codec.get());
  if (narrowing != nullptr && !narrowing->can_lose_values()) narrowing = nullptr;
  can_lose_values_ |= narrowing != nullptr;
  stages_.push_back({.name = std::move(name),
                     .codec = std::move(codec),
                     .decoded_size = decoded.size,
                     .max_decoded_size = decoded.max_size,
                     .narrowing = narrowing,
                     .is_in_order = keeps_order_});
}

ByteSpan CodecChain::encode(ByteSpan decoded, ChainScratch& scratch, std::size_t first_stage,
                            const std::vector<bool>& written) const {
  ByteSpan input = decoded;
  for (std::size_t i = first_stage; i < stages_.size(); ++i) {
    ChainScratch::Output out(scratch, i, UINT64_MAX);
    const ByteSpan output = stages_[i].codec->encode(input, out);
    if (stages_[i].narrowing != nullptr) check_stage(stages_[i], decoded, written, input, output);
    input = output;
  }
  return input;
}

void CodecChain::check_stage(const Stage& stage, ByteSpan chunk, const std::vector<bool>& written,
                             ByteSpan input, ByteSpan output) const {
  const std::size_t size = decoded_.dtype.size();
  const std::size_t count = chunk.size() / size;
  const bool can_locate_elements = stage.is_in_order && count > 0 && input.size() % count == 0;
  const FillElement fill(decoded_.dtype, decoded_.fill_value);
  const auto is_padding = [&](std::size_t offset) {
    if (!can_locate_elements) return false;
    const std::size_t element = offset / (input.size() / count);
    return (written.empty() || !written[element]) &&
           fill.fills(chunk.subspan(element * size, size));
  };
  try {
    stage.narrowing->check_encoded(input, output, is_padding);
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("{}: {}", stage.name, error.cause()));
  }
}

ByteSpan CodecChain::decode(CodecInput& encoded, ByteRange wanted, std::byte* destination,
                            ChainScratch& scratch) const {
  if (encoded.size() > max_stored_size()) {
    throw CorruptChunkError(fmt::format("it has {} bytes, too many for a chunk that decodes to {}",
                                        encoded.size(), decoded_.max_size));
  }
  scratch.strings_.reset();
  MemoryInput between(stages_.size() > 1 ? decode_down_to(1, encoded, scratch) : ByteSpan());
  CodecInput& input = stages_.size() > 1 ? between : encoded;
  try {
    ChainScratch::Output out(scratch, 0, decoded_.max_size,
                             {destination, destination != nullptr ? wanted.size : 0});
    const Codec& last = *stages_[0].codec;
    const ByteSpan result = wanted.size == decoded_.max_size
                                ? last.decode(input, out)
                                : last.decode_range(input, out, wanted, decoded_.max_size);
    check_decoded_size(result.size(), wanted.size);
    return result;
  } catch (const CorruptChunkError& error) {
    throw_with_codec_name(0, error);
  }
}

ByteSpan CodecChain::decode_down_to(std::size_t first_stage, CodecInput& encoded,
                                    ChainScratch& scratch) const {
  MemoryInput between({});
  CodecInput* input = &encoded;
  for (std::size_t i = stages_.size(); i-- > first_stage; input = &between) {
    const Stage& stage = stages_[i];
    ChainScratch::Output out(scratch, i, stage.max_decoded_size);
    try {
      between = MemoryInput(stage.codec->decode(*input, out));
      if (stage.decoded_size) check_decoded_size(between.size(), *stage.decoded_size);
    } catch (const CorruptChunkError& error) {
      throw_with_codec_name(i, error);
    }
  }
  return input->all();
}

void CodecChain::throw_with_codec_name(std::size_t stage, const CorruptChunkError& error) const {
  const std::string& name = stages_[stage].name;
  if (error.cause().starts_with(name)) throw CorruptChunkError(error);
  throw CorruptChunkError(fmt::format("{}: {}", name, error.cause()));
}

}  // namespace blazarr
