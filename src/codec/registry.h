// Finds codecs by name.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "blazarr/codec.h"

namespace blazarr {

// A row in a table of built-in codecs.
struct BuiltinCodec {
  std::string_view name;
  CodecKind kind;
  std::unique_ptr<Codec> (*make)(const CodecContext&);
};

std::span<const BuiltinCodec> builtin_codecs();

// A built-in codec that only a GPU can run. This function is defined in src/gpu/.
std::optional<CodecDefinition> find_gpu_codec(std::string_view name);

// Sets the function that is asked about unknown names.
void set_codec_resolver(
    std::function<std::optional<CodecDefinition>(std::string_view name)> resolver);

// A registered codec, a built-in one, or what the resolver finds, in that order.
std::optional<CodecDefinition> find_codec(std::string_view name);

// A built-in codec for arrays of objects. On other arrays, the same names are left to numcodecs.
std::optional<CodecDefinition> find_object_codec(std::string_view name);

}  // namespace blazarr
