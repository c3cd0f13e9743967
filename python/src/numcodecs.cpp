// Codecs that the engine lacks and numcodecs has. The other half is blazarr/codecs/_foreign.py.
//
// Nothing here owns a Python object beyond one call, so a codec can be dropped on any thread.
#include <algorithm>

#include "module.h"

namespace blazarr::python {
namespace {

// Calls `work` with the module blazarr.codecs._foreign. What a codec raises becomes a `Failure`.
template <class Failure, class Work>
auto call_foreign(std::string_view name, const Work& work) {
  const InPython in_python;
  try {
    return work(nb::module_::import_("blazarr.codecs._foreign"));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    const std::string cause = nb::cast<Name>(nb::repr(error.value())).text;
    // The engine names the codec when its settings are wrong.
    throw Failure(std::is_same_v<Failure, MetadataError> ? cause
                                                         : std::string(name) + ": " + cause);
  }
}

ByteSpan copy_to(CodecOutput& out, const nb::object& result) {
  const std::string_view bytes = view_of(nb::cast<nb::bytes>(result));
  const MutableByteSpan buffer = out.reserve(bytes.size()).first(bytes.size());
  std::ranges::copy(std::as_bytes(std::span(bytes)), buffer.begin());
  return buffer;
}

class ForeignCodec final : public Codec {
 public:
  ForeignCodec(std::string name, CodecKind kind, const CodecContext& context)
      : name_(std::move(name)), decoded_(context.decoded), settings_(context.configuration.dump()) {
    if (decoded_.dtype.has_variable_size() && decoded_.size) {
      throw UnsupportedError(name_ + " cannot code elements of variable size");
    }
    sees_elements_ = kind != CodecKind::kBytesToBytes || context.zarr_format == 2;
    call_foreign<MetadataError>(name_, [&](const nb::module_& foreign) {
      const nb::object codec = bound(foreign);
      configuration_ = Json::parse(nb::cast<std::string>(codec.attr("configuration")()));
    });
    encoded_ = ChunkFormat::at_most(std::min(decoded_.max_size, kHuge) * kMostGrowth + kSlack);
  }

  ChunkFormat encoded_format() const override { return encoded_; }
  Json configuration() const override { return configuration_; }
  bool needs_calling_thread() const override { return true; }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    const ByteSpan encoded = run<ArgumentError>("encode", decoded, out);
    if (encoded.size() > encoded_.max_size) throw LimitError(name_ + " enlarged a chunk too much");
    return encoded;
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    return run<CorruptChunkError>("decode", encoded.all(), out);
  }

 private:
  // A codec does not say how much it can enlarge a chunk. JSON of small numbers comes closest.
  static constexpr std::uint64_t kMostGrowth = 32;
  static constexpr std::uint64_t kSlack = std::uint64_t{1} << 20U;
  static constexpr std::uint64_t kHuge = std::uint64_t{1} << 56U;

  nb::object bound(const nb::module_& foreign) const {
    const bool typed = sees_elements_ && !decoded_.dtype.has_variable_size();
    const DataType dtype = typed ? decoded_.dtype : DataType::of<std::uint8_t>();
    return foreign.attr("Bridge")(name_, settings_, to_numpy(dtype), decoded_.shape);
  }

  template <class Failure>
  ByteSpan run(const char* method, ByteSpan input, CodecOutput& out) const {
    return call_foreign<Failure>(name_, [&](const nb::module_& foreign) {
      // The input is copied, since a codec or a traceback may keep it.
      return copy_to(out, bound(foreign).attr(method)(nb::bytes(input.data(), input.size())));
    });
  }

  std::string name_;
  ChunkFormat decoded_;
  ChunkFormat encoded_;
  std::string settings_;
  Json configuration_;
  bool sees_elements_ = false;
};

std::optional<CodecDefinition> resolve(std::string_view name) {
  const auto kind = call_foreign<UnsupportedError>(name, [&](const nb::module_& foreign) {
    return nb::cast<std::optional<int>>(foreign.attr("kind_of")(Name{std::string(name)}));
  });
  if (!kind) return std::nullopt;
  CodecDefinition definition{.kind = static_cast<CodecKind>(*kind), .make = {}};
  definition.make = [name = std::string(name),
                     kind = definition.kind](const CodecContext& context) {
    return std::make_unique<ForeignCodec>(name, kind, context);
  };
  return definition;
}

}  // namespace

void bind_numcodecs() { binding::set_codec_resolver(&resolve); }

}  // namespace blazarr::python
