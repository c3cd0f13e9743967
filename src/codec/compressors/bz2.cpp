// bzip2. A chunk may hold several streams.
#include <bzlib.h>

#include <new>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"

namespace blazarr {
namespace {

// Owns a stream, and frees it with `kEnd`. The library cannot reuse a stream.
template <int (*kEnd)(bz_stream*)>
class Bz2Stream {
 public:
  Bz2Stream() = default;
  Bz2Stream(const Bz2Stream&) = delete;
  Bz2Stream& operator=(const Bz2Stream&) = delete;
  ~Bz2Stream() { kEnd(&stream_); }

  bz_stream* get() { return &stream_; }

  // Runs `code`, one call of the library, on these buffers.
  template <class Failure>
  StreamProgress run(ByteSpan piece, MutableByteSpan buffer, FunctionRef<int(bz_stream*)> code) {
    // The library only reads its input.
    stream_.next_in = const_cast<char*>(reinterpret_cast<const char*>(piece.data()));
    stream_.avail_in = static_cast<unsigned>(piece.size());
    stream_.next_out = reinterpret_cast<char*>(buffer.data());
    stream_.avail_out = static_cast<unsigned>(buffer.size());
    const int status = code(&stream_);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status < 0) throw Failure("the data is damaged or fails its checksum");
    return {.read = piece.size() - stream_.avail_in,
            .written = buffer.size() - stream_.avail_out,
            .finished = status == BZ_STREAM_END};
  }

 private:
  bz_stream stream_ = {};
};

class Bz2 final : public Compressor {
 public:
  explicit Bz2(const CodecContext& context)
      : Compressor(context),
        level_(static_cast<int>(CodecSettings(context).integer("level", 1, 9, 1))) {}

  Json configuration() const override { return Json::object({{"level", level_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    Bz2Stream<BZ2_bzCompressEnd> stream;
    if (BZ2_bzCompressInit(stream.get(), level_, 0, 0) != BZ_OK) throw std::bad_alloc();
    return encode_in_steps(
        decoded, out, [&](ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
          const int action = piece.size() == rest.size() ? BZ_FINISH : BZ_RUN;
          return stream.run<Error>(piece, buffer,
                                   [&](bz_stream* state) { return BZ2_bzCompress(state, action); });
        });
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    std::optional<Bz2Stream<BZ2_bzDecompressEnd>> stream;
    const auto step = [&](ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
      if (!stream && BZ2_bzDecompressInit(stream.emplace().get(), 0, 0) != BZ_OK) {
        throw std::bad_alloc();
      }
      StreamProgress progress = stream->run<CorruptChunkError>(
          piece, buffer, [](bz_stream* state) { return BZ2_bzDecompress(state); });
      if (progress.finished) stream.reset();
      progress.finished &= progress.read == rest.size();
      return progress;
    };
    return decode_in_steps(encoded.all(), out, step);
  }

 private:
  int level_;
};

}  // namespace

std::unique_ptr<Codec> make_bz2(const CodecContext& context) {
  return std::make_unique<Bz2>(context);
}

}  // namespace blazarr
