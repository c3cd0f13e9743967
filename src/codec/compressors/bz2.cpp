// bzip2. A chunk may hold several streams.
#include <bzlib.h>

#include <new>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"

namespace blazarr {
namespace {

// A stream that is freed with `kEnd`. The library cannot reuse a stream.
template <int (*kEnd)(bz_stream*), class Failure>
struct Bz2Stream : bz_stream {
  Bz2Stream() : bz_stream() {}
  Bz2Stream(const Bz2Stream&) = delete;
  Bz2Stream& operator=(const Bz2Stream&) = delete;
  ~Bz2Stream() { kEnd(this); }

  // Runs `code`, one call of the library, on these buffers.
  StreamProgress run(ByteSpan piece, MutableByteSpan buffer, FunctionRef<int()> code) {
    // The library only reads its input.
    next_in = const_cast<char*>(reinterpret_cast<const char*>(piece.data()));
    avail_in = static_cast<unsigned>(piece.size());
    next_out = reinterpret_cast<char*>(buffer.data());
    avail_out = static_cast<unsigned>(buffer.size());
    const int status = code();
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status < 0) throw Failure("the data is damaged or fails its checksum");
    return {.read = piece.size() - avail_in,
            .written = buffer.size() - avail_out,
            .finished = status == BZ_STREAM_END};
  }
};

class Bz2 final : public Compressor {
 public:
  explicit Bz2(const CodecContext& context)
      : Compressor(context),
        level_(static_cast<int>(CodecSettings(context).integer("level", 1, 9, 1))) {}

  Json configuration() const override { return Json::object({{"level", level_}}); }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    Bz2Stream<BZ2_bzCompressEnd, Error> stream;
    if (BZ2_bzCompressInit(&stream, level_, 0, 0) != BZ_OK) throw std::bad_alloc();
    return encode_in_steps(
        decoded, out, [&](ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
          const int action = piece.size() == rest.size() ? BZ_FINISH : BZ_RUN;
          return stream.run(piece, buffer, [&] { return BZ2_bzCompress(&stream, action); });
        });
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    std::optional<Bz2Stream<BZ2_bzDecompressEnd, CorruptChunkError>> stream;
    const auto step = [&](ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
      if (!stream && BZ2_bzDecompressInit(&stream.emplace(), 0, 0) != BZ_OK) {
        throw std::bad_alloc();
      }
      StreamProgress progress =
          stream->run(piece, buffer, [&] { return BZ2_bzDecompress(&*stream); });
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
