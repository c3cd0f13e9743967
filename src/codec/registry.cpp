#include "codec/registry.h"

#include <array>
#include <atomic>
#include <map>
#include <string>

#include "base/function_ref.h"
#include "codec/compressors/builtin.h"
#include "codec/filters/builtin.h"
#include "codec/shard_index.h"
#include "codec/structural_codecs.h"
#include "os/fork.h"

namespace blazarr {
namespace {

constexpr std::array kStructural = {
    BuiltinCodec{"bytes", CodecKind::kArrayToBytes, make_bytes_codec},
    BuiltinCodec{"endian", CodecKind::kArrayToBytes, make_bytes_codec},
    BuiltinCodec{"transpose", CodecKind::kArrayToArray, make_transpose_codec},
    BuiltinCodec{kShardingCodec, CodecKind::kArrayToBytes, make_sharding_codec},
};

// What users have added. It is replaced whole, so that none of their code runs under the lock.
struct Additions {
  std::map<std::string, CodecDefinition, std::less<>> codecs;
  std::function<std::optional<CodecDefinition>(std::string_view)> resolver;
};

// Never destroyed: what a user added may not be safe to destroy while the process exits.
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

// Until it is set, a built-in codec is found without a lock. Irregular grids do so for each chunk.
constinit std::atomic<bool> replaces_builtin;

std::optional<CodecDefinition> find_builtin(std::string_view name) {
  for (const std::span<const BuiltinCodec> table :
       {std::span<const BuiltinCodec>(kStructural), builtin_compressors(), builtin_filters(),
        builtin_gpu_codecs()}) {
    for (const BuiltinCodec& codec : table) {
      if (codec.name == name) return CodecDefinition{.kind = codec.kind, .make = codec.make};
    }
  }
  return std::nullopt;
}

}  // namespace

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
