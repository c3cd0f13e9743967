#include "codec/registry.h"

#include <array>
#include <atomic>
#include <map>
#include <string>

#include "base/function_ref.h"
#include "codec/builtin.h"
#include "codec/shard_index.h"
#include "os/fork.h"

namespace blazarr {
namespace {

constexpr auto kBuiltinCodecs = std::to_array<BuiltinCodec>({
    {"bytes", CodecKind::kArrayToBytes, make_bytes_codec},
    {"endian", CodecKind::kArrayToBytes, make_bytes_codec},
    {"transpose", CodecKind::kArrayToArray, make_transpose_codec},
    {kShardingCodec, CodecKind::kArrayToBytes, make_sharding_codec},

    {"blosc", CodecKind::kBytesToBytes, make_blosc},
    {"crc32c", CodecKind::kBytesToBytes, make_crc32c},
    {"gzip", CodecKind::kBytesToBytes, make_gzip},
    {"zstd", CodecKind::kBytesToBytes, make_zstd},
    {"numcodecs.adler32", CodecKind::kBytesToBytes, make_adler32},
    {"numcodecs.blosc", CodecKind::kBytesToBytes, make_numcodecs_blosc},
    {"numcodecs.bz2", CodecKind::kBytesToBytes, make_bz2},
    {"numcodecs.crc32", CodecKind::kBytesToBytes, make_crc32},
    {"numcodecs.crc32c", CodecKind::kBytesToBytes, make_numcodecs_crc32c},
    {"numcodecs.fletcher32", CodecKind::kBytesToBytes, make_fletcher32},
    {"numcodecs.gzip", CodecKind::kBytesToBytes, make_numcodecs_gzip},
    {"numcodecs.jenkins_lookup3", CodecKind::kBytesToBytes, make_jenkins_lookup3},
    {"numcodecs.lz4", CodecKind::kBytesToBytes, make_lz4},
    {"numcodecs.lzma", CodecKind::kBytesToBytes, make_lzma},
    {"numcodecs.nvcomp_batch", CodecKind::kBytesToBytes, make_nvcomp_batch},
    {"numcodecs.shuffle", CodecKind::kBytesToBytes, make_shuffle},
    {"numcodecs.zlib", CodecKind::kBytesToBytes, make_zlib},
    {"numcodecs.zstd", CodecKind::kBytesToBytes, make_zstd},

    {"vlen-bytes", CodecKind::kArrayToBytes, make_vlen_bytes},
    {"vlen-utf8", CodecKind::kArrayToBytes, make_vlen_utf8},
    {"numcodecs.vlen-bytes", CodecKind::kArrayToBytes, make_vlen_bytes},
    {"numcodecs.vlen-utf8", CodecKind::kArrayToBytes, make_vlen_utf8},
    {"bitround", CodecKind::kArrayToArray, make_bitround},
    {"cast_value", CodecKind::kArrayToArray, make_cast_value},
    {"scale_offset", CodecKind::kArrayToArray, make_scale_offset},
    {"numcodecs.astype", CodecKind::kArrayToArray, make_astype},
    {"numcodecs.bitround", CodecKind::kArrayToArray, make_numcodecs_bitround},
    {"numcodecs.categorize", CodecKind::kArrayToArray, make_categorize},
    {"numcodecs.delta", CodecKind::kArrayToArray, make_delta},
    {"numcodecs.fixedscaleoffset", CodecKind::kArrayToArray, make_fixed_scale_offset},
    {"numcodecs.packbits", CodecKind::kArrayToArray, make_packbits},
    {"numcodecs.quantize", CodecKind::kArrayToArray, make_quantize},
});

constexpr auto kObjectCodecs = std::to_array<BuiltinCodec>({
    {"numcodecs.json2", CodecKind::kArrayToBytes, make_json_lists},
    {"numcodecs.msgpack2", CodecKind::kArrayToBytes, make_msgpack_lists},
    {"numcodecs.vlen-array", CodecKind::kArrayToBytes, make_vlen_array},
});

// What users have registered. It is replaced whole, so that no user code runs under the lock.
struct Additions {
  std::map<std::string, CodecDefinition, std::less<>> codecs;
  std::function<std::optional<CodecDefinition>(std::string_view)> resolver;
};

// A `LeafLock` on the slot's address guards the slot. It is never destroyed, since a user's codec
// may not be safe to destroy while the process exits.
std::shared_ptr<const Additions>& additions_slot() {
  static auto* const slot = new std::shared_ptr<const Additions>(std::make_shared<Additions>());
  return *slot;
}

std::shared_ptr<const Additions> additions() {
  const auto& slot = additions_slot();
  const LeafLock lock(&slot);
  return slot;
}

void change_additions(FunctionRef<void(Additions&)> change) {
  auto& slot = additions_slot();
  while (true) {
    const std::shared_ptr before = additions();
    auto after = std::make_shared<Additions>(*before);
    change(*after);
    const LeafLock lock(&slot);
    if (slot == before) {
      slot = std::move(after);
      return;
    }
  }
}

// While this is false, finding a built-in codec takes no lock. That matters for irregular grids,
// which look their codecs up for each chunk.
constinit std::atomic<bool> replaces_builtin;

std::optional<CodecDefinition> find_in(std::span<const BuiltinCodec> table, std::string_view name) {
  for (const BuiltinCodec& codec : table) {
    if (codec.name == name) return CodecDefinition{.kind = codec.kind, .make = codec.make};
  }
  return std::nullopt;
}

std::optional<CodecDefinition> find_builtin(std::string_view name) {
  if (std::optional<CodecDefinition> codec = find_in(kBuiltinCodecs, name)) return codec;
  return find_gpu_codec(name);
}

}  // namespace

std::span<const BuiltinCodec> builtin_codecs() { return kBuiltinCodecs; }

std::optional<CodecDefinition> find_object_codec(std::string_view name) {
  return find_in(kObjectCodecs, name);
}

void register_codec(std::string name, CodecDefinition definition) {
  if (find_builtin(name)) replaces_builtin = true;
  change_additions([&](Additions& added) { added.codecs[name] = definition; });
}

void set_codec_resolver(
    std::function<std::optional<CodecDefinition>(std::string_view name)> resolver) {
  change_additions([&](Additions& added) { added.resolver = resolver; });
}

std::optional<CodecDefinition> find_codec(std::string_view name) {
  std::optional<CodecDefinition> builtin = find_builtin(name);
  if (builtin && !replaces_builtin) return builtin;
  const std::shared_ptr added = additions();
  if (const auto found = added->codecs.find(name); found != added->codecs.end()) {
    return found->second;
  }
  if (builtin) return builtin;
  return added->resolver ? added->resolver(name) : std::nullopt;
}

}  // namespace blazarr
