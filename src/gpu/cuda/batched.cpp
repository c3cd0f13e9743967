#include "gpu/cuda/batched.h"

#include <nvcomp/deflate.h>
#include <nvcomp/gzip.h>
#include <nvcomp/lz4.h>
#include <nvcomp/snappy.h>
#include <nvcomp/zstd.h>

namespace blazarr::cuda {
namespace {

using device::CodingBatch;
using device::CodingNeeds;
using device::Direction;
using device::Format;

static_assert(NVCOMP_VER_MAJOR == 5 && NVCOMP_VER_MINOR >= 3,
              "nvCOMP 5.3 or a later 5 is needed: version 6 cannot read the containers of 5");
static_assert(sizeof(nvcompStatus_t) == sizeof(std::int32_t) && nvcompSuccess == 0);

// The lowest of the limits that the headers of nvCOMP state.
constexpr std::size_t kLargestEncoded = std::size_t{1} << 24U;
constexpr std::size_t kLargestDecoded = (std::size_t{1} << 31U) - 1;

template <auto kAlignments, auto kScratch, auto kLaunch, class Options>
struct Decoder {
  // The hardware engine of newer GPUs reports success whatever the input.
  explicit Decoder(const Options& defaults) : options(defaults) {
    options.backend = NVCOMP_DECOMPRESS_BACKEND_CUDA;
  }

  nvcompStatus_t alignments(nvcompAlignmentRequirements_t& found) const {
    return kAlignments(options, &found);
  }

  bool needs(std::size_t count, std::size_t size, CodingNeeds& found) const {
    found.capacity = size;
    return size <= kLargestDecoded &&
           kScratch(count, size, options, &found.scratch, count * size) == nvcompSuccess;
  }

  nvcompStatus_t launch(const CodingBatch& batch, cudaStream_t stream) const {
    return kLaunch(batch.inputs, batch.input_sizes, batch.capacities, batch.output_sizes,
                   batch.count, batch.scratch, batch.scratch_size, batch.outputs, options,
                   reinterpret_cast<nvcompStatus_t*>(batch.statuses), stream);
  }

  Options options;
};

template <auto kAlignments, auto kScratch, auto kCapacity, auto kLaunch, class Options>
struct Encoder {
  nvcompStatus_t alignments(nvcompAlignmentRequirements_t& found) const {
    return kAlignments(options, &found);
  }

  bool needs(std::size_t count, std::size_t size, CodingNeeds& found) const {
    return size <= kLargestEncoded && kCapacity(size, options, &found.capacity) == nvcompSuccess &&
           kScratch(count, size, options, &found.scratch, count * size) == nvcompSuccess;
  }

  nvcompStatus_t launch(const CodingBatch& batch, cudaStream_t stream) const {
    return kLaunch(batch.inputs, batch.input_sizes, batch.chunk_size, batch.count, batch.scratch,
                   batch.scratch_size, batch.outputs, batch.output_sizes, options,
                   reinterpret_cast<nvcompStatus_t*>(batch.statuses), stream);
  }

  Options options;
};

// nvCOMP has the same calls for each format, under names that differ only in that.
#define BLAZARR_DECODER(name)                                                                    \
  Decoder<nvcompBatched##name##DecompressGetRequiredAlignments,                                  \
          nvcompBatched##name##DecompressGetTempSizeAsync, nvcompBatched##name##DecompressAsync, \
          nvcompBatched##name##DecompressOpts_t>(nvcompBatched##name##DecompressDefaultOpts)
#define BLAZARR_ENCODER(name)                                                                     \
  Encoder<nvcompBatched##name##CompressGetRequiredAlignments,                                     \
          nvcompBatched##name##CompressGetTempSizeAsync,                                          \
          nvcompBatched##name##CompressGetMaxOutputChunkSize, nvcompBatched##name##CompressAsync, \
          nvcompBatched##name##CompressOpts_t> {                                                  \
    nvcompBatched##name##CompressDefaultOpts                                                      \
  }

// Does nothing if there is no such coder.
template <class Visit>
void visit_coder(Format format, Direction direction, const Visit& visit) {
  if (direction == Direction::kDecode) {
    if (format == Format::kLz4) visit(BLAZARR_DECODER(LZ4));
    if (format == Format::kZstd) visit(BLAZARR_DECODER(Zstd));
    if (format == Format::kSnappy) visit(BLAZARR_DECODER(Snappy));
    if (format == Format::kDeflate) visit(BLAZARR_DECODER(Deflate));
  } else {
    if (format == Format::kLz4) visit(BLAZARR_ENCODER(LZ4));
    if (format == Format::kZstd) visit(BLAZARR_ENCODER(Zstd));
    if (format == Format::kSnappy) visit(BLAZARR_ENCODER(Snappy));
    if (format == Format::kGzip) visit(BLAZARR_ENCODER(Gzip));
  }
}

}  // namespace

std::optional<CodingNeeds> coding_needs(Format format, Direction direction, std::size_t count,
                                        std::size_t chunk_size) {
  CodingNeeds needs;
  bool known = false;
  visit_coder(format, direction,
              [&](const auto& coder) { known = coder.needs(count, chunk_size, needs); });
  return known ? std::optional(needs) : std::nullopt;
}

std::optional<nvcompAlignmentRequirements_t> coding_alignments(Format format, Direction direction) {
  nvcompAlignmentRequirements_t found = {};
  nvcompStatus_t status = nvcompErrorNotSupported;
  visit_coder(format, direction, [&](const auto& coder) { status = coder.alignments(found); });
  return status == nvcompSuccess ? std::optional(found) : std::nullopt;
}

nvcompStatus_t launch_coding(const CodingBatch& batch, cudaStream_t stream) {
  nvcompStatus_t status = nvcompErrorNotSupported;
  visit_coder(batch.format, batch.direction,
              [&](const auto& coder) { status = coder.launch(batch, stream); });
  return status;
}

}  // namespace blazarr::cuda
