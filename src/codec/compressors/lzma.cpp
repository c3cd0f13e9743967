// LZMA, with the settings of Python's `lzma` module.
#include <fmt/format.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <new>
#include <vector>

#include "blazarr/errors.h"
#include "codec/builtin.h"
#include "codec/codec_settings.h"
#include "codec/compressors/compressor.h"

namespace blazarr {
namespace {

enum class Container : std::uint8_t { kAuto, kXz, kAlone, kRaw };

constexpr std::int64_t kDefaultCheck = -1;
// The memory that a header may claim, unless the settings ask for more: four times any preset's.
constexpr std::uint64_t kDecoderMemory = 256 * kMiB;

struct Filter {
  lzma_vli id = LZMA_FILTER_LZMA2;
  // `id` says which of these is used.
  lzma_options_lzma lzma = {};
  lzma_options_delta delta = {};
  lzma_options_bcj branches = {};

  bool is_lzma() const { return id == LZMA_FILTER_LZMA1 || id == LZMA_FILTER_LZMA2; }
};

lzma_options_lzma read_preset(const CodecSettings& settings) {
  lzma_options_lzma options = {};
  const auto preset = settings.integer("preset", 0, UINT32_MAX, LZMA_PRESET_DEFAULT);
  if (lzma_lzma_preset(&options, static_cast<std::uint32_t>(preset)) != 0) {
    settings.refuse("preset", "0 to 9, with or without the extreme flag");
  }
  return options;
}

Filter read_filter(const CodecSettings& settings) {
  const auto read = [&]<class T>(std::string_view name, T& field, std::int64_t most = UINT32_MAX) {
    field = static_cast<T>(settings.integer(name, 0, most, field));
  };
  Filter filter = {.id = static_cast<lzma_vli>(settings.integer("id", 0, INT64_MAX))};
  if (filter.is_lzma()) {
    filter.lzma = read_preset(settings);
    read("dict_size", filter.lzma.dict_size);
    read("lc", filter.lzma.lc);
    read("lp", filter.lzma.lp);
    read("pb", filter.lzma.pb);
    read("mode", filter.lzma.mode, LZMA_MODE_NORMAL);
    read("nice_len", filter.lzma.nice_len);
    read("mf", filter.lzma.mf, LZMA_MF_BT4);
    read("depth", filter.lzma.depth);
  } else if (filter.id == LZMA_FILTER_DELTA) {
    filter.delta.dist = LZMA_DELTA_DIST_MIN;
    read("dist", filter.delta.dist);
  } else {
    read("start_offset", filter.branches.start_offset);
  }
  return filter;
}

std::vector<Filter> read_filters(const CodecContext& context, Container container) {
  const CodecSettings settings(context);
  const Json* list = settings.find("filters");
  if (list == nullptr && container != Container::kRaw) {
    return {{.id = container == Container::kAlone ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2,
             .lzma = read_preset(settings)}};
  }
  const Json::Array* items = settings.require("filters").if_array();
  if (items == nullptr || items->empty() || items->size() > LZMA_FILTERS_MAX) {
    settings.refuse("filters", "a list of one to four filters");
  }
  std::vector<Filter> filters;
  for (const Json& item : *items) {
    filters.push_back(
        read_filter(CodecSettings({.decoded = context.decoded, .configuration = item})));
  }
  return filters;
}

// Filters as liblzma takes them, for data of at most `size` bytes. A dictionary larger than the
// data would only take memory, and time to clear it.
class FilterList {
 public:
  FilterList(std::span<const Filter> filters, std::uint64_t size) {
    list_.fill({.id = LZMA_VLI_UNKNOWN, .options = nullptr});
    for (std::size_t i = 0; i < filters.size(); ++i) {
      Filter& filter = filters_[i] = filters[i];
      filter.lzma.dict_size = static_cast<std::uint32_t>(std::min<std::uint64_t>(
          filter.lzma.dict_size, std::max<std::uint64_t>(size, LZMA_DICT_SIZE_MIN)));
      list_[i] = {.id = filter.id, .options = &filter.branches};
      if (filter.is_lzma()) list_[i].options = &filter.lzma;
      if (filter.id == LZMA_FILTER_DELTA) list_[i].options = &filter.delta;
    }
  }
  FilterList(const FilterList&) = delete;
  FilterList& operator=(const FilterList&) = delete;

  const lzma_filter* get() const { return list_.data(); }
  const lzma_options_lzma* first_options() const { return &filters_[0].lzma; }

 private:
  std::array<Filter, LZMA_FILTERS_MAX> filters_;
  std::array<lzma_filter, LZMA_FILTERS_MAX + 1> list_ = {};
};

std::string describe(lzma_ret status) {
  if (status == LZMA_DATA_ERROR) return "the data is damaged or fails its checksum";
  if (status == LZMA_FORMAT_ERROR) return "the data is not in the format that the settings name";
  if (status == LZMA_MEMLIMIT_ERROR) return "the header asks for too large a dictionary";
  if (status == LZMA_OPTIONS_ERROR) return "liblzma does not support these options";
  return fmt::format("liblzma failed with code {}", static_cast<int>(status));
}

// A stream is not kept between chunks: it can hold hundreds of MiB, and is cheap to make.
template <class Failure>
struct LzmaStream : lzma_stream {
  LzmaStream() : lzma_stream() {}
  LzmaStream(const LzmaStream&) = delete;
  LzmaStream& operator=(const LzmaStream&) = delete;
  ~LzmaStream() { lzma_end(this); }

  static void check(lzma_ret status) {
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status != LZMA_OK && status != LZMA_STREAM_END) throw Failure(describe(status));
  }

  StreamProgress run(ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
    next_in = reinterpret_cast<const std::uint8_t*>(piece.data());
    avail_in = piece.size();
    next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
    avail_out = buffer.size();
    const lzma_ret status = lzma_code(this, piece.size() == rest.size() ? LZMA_FINISH : LZMA_RUN);
    // The caller detects a lack of progress itself.
    if (status != LZMA_BUF_ERROR) check(status);
    return {.read = piece.size() - avail_in,
            .written = buffer.size() - avail_out,
            .finished = status == LZMA_STREAM_END};
  }
};

// numcodecs cannot read the xz format with filters, so a new array gets the raw format instead.
Container read_container(const CodecContext& context, const CodecSettings& settings) {
  const auto container = static_cast<Container>(settings.integer("format", 0, 3, 1));
  const bool filtered = context.creating && settings.find("filters") != nullptr;
  return filtered && container == Container::kXz ? Container::kRaw : container;
}

class Lzma final : public Compressor {
 public:
  Lzma(const CodecContext& context, const CodecSettings& settings)
      : Compressor(context),
        container_(read_container(context, settings)),
        check_(settings.integer("check", kDefaultCheck, LZMA_CHECK_ID_MAX, kDefaultCheck)),
        filters_(read_filters(context, container_)) {
    if (settings.find("preset") != nullptr) preset_ = settings.integer("preset", 0, UINT32_MAX);
    if (const Json* list = settings.find("filters")) filter_settings_ = *list;
    const FilterList list(filters_, max_decoded_size());
    const auto memory = context.creating ? lzma_raw_encoder_memusage : lzma_raw_decoder_memusage;
    if (memory(list.get()) == UINT64_MAX) settings.refuse("filters", "a chain that liblzma takes");
    if (context.creating) check_numcodecs_agrees(settings);
  }

  Json configuration() const override {
    return Json::object({{"format", static_cast<int>(container_)},
                         {"check", check_},
                         {"preset", preset_},
                         {"filters", filter_settings_}});
  }

  ByteSpan encode(ByteSpan decoded, CodecOutput& out) const override {
    LzmaStream<Error> stream;
    LzmaStream<Error>::check(start_encoder(&stream, decoded.size()));
    return encode_in_steps(decoded, out, [&](auto... buffers) { return stream.run(buffers...); });
  }

  ByteSpan decode(CodecInput& encoded, CodecOutput& out) const override {
    LzmaStream<CorruptChunkError> stream;
    bool in_stream = false;
    const auto step = [&](ByteSpan rest, ByteSpan piece, MutableByteSpan buffer) {
      if (!in_stream) LzmaStream<CorruptChunkError>::check(start_decoder(&stream));
      StreamProgress progress = stream.run(rest, piece, buffer);
      in_stream = !progress.finished;
      progress.finished &= progress.read == rest.size();
      return progress;
    };
    return decode_in_steps(encoded.all(), out, step);
  }

 private:
  // Refuses what numcodecs could not both read and write.
  void check_numcodecs_agrees(const CodecSettings& settings) const {
    if (container_ == Container::kAuto) settings.refuse("format", "1, 2 or 3");
    if (container_ != Container::kRaw && !filter_settings_.is_null()) {
      settings.refuse("filters", "null if the format is 2");
    }
    if (container_ == Container::kRaw && !preset_.is_null()) {
      settings.refuse("preset", "null when there are filters");
    }
    if (check_ > LZMA_CHECK_NONE &&
        (container_ != Container::kXz || lzma_check_is_supported(chosen_check()) == 0)) {
      settings.refuse("check", "-1 or 0, or in format 1 also 1, 4 or 10");
    }
  }

  lzma_check chosen_check() const {
    return check_ == kDefaultCheck ? LZMA_CHECK_CRC64 : static_cast<lzma_check>(check_);
  }

  lzma_ret start_encoder(lzma_stream* stream, std::uint64_t size) const {
    const FilterList list(filters_, size);
    if (container_ == Container::kRaw) return lzma_raw_encoder(stream, list.get());
    if (container_ == Container::kAlone) return lzma_alone_encoder(stream, list.first_options());
    return lzma_stream_encoder(stream, list.get(), chosen_check());
  }

  lzma_ret start_decoder(lzma_stream* stream) const {
    if (container_ == Container::kRaw) {
      return lzma_raw_decoder(stream, FilterList(filters_, max_decoded_size()).get());
    }
    // Headers round the dictionary's size up.
    const std::uint64_t memory =
        std::max(kDecoderMemory, 2 * std::uint64_t{filters_.back().lzma.dict_size});
    if (container_ == Container::kAlone) return lzma_alone_decoder(stream, memory);
    const auto start = container_ == Container::kXz ? lzma_stream_decoder : lzma_auto_decoder;
    return start(stream, memory, LZMA_CONCATENATED);
  }

  Container container_;
  std::int64_t check_;
  std::vector<Filter> filters_;
  Json preset_;
  Json filter_settings_;
};

}  // namespace

std::unique_ptr<Codec> make_lzma(const CodecContext& context) {
  return std::make_unique<Lzma>(context, CodecSettings(context));
}

}  // namespace blazarr
