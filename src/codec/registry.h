// Codecs by name.
#pragma once

#include <optional>
#include <string_view>

#include "blazarr/codec.h"

namespace blazarr {

// A line in the table of a folder of codecs.
struct BuiltinCodec {
  std::string_view name;
  CodecKind kind;
  std::unique_ptr<Codec> (*make)(const CodecContext&);
};

// The codecs that only a GPU can run. src/gpu/ defines it.
std::span<const BuiltinCodec> builtin_gpu_codecs();

// Sets what is asked about names that are not registered.
void set_codec_resolver(
    std::function<std::optional<CodecDefinition>(std::string_view name)> resolver);

// A registered codec, a built-in one, or what the resolver finds, in that order.
std::optional<CodecDefinition> find_codec(std::string_view name);

}  // namespace blazarr
