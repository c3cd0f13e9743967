#include "gpu/cuda/nvcomp_managers.h"

#include <nvcomp/nvcompManagerFactory.hpp>

#include "gpu/cuda/context.h"

namespace blazarr::cuda {
namespace {

using device::Format;
using Manager = nvcomp::nvcompManagerBase;

// A manager cuts its input into parts of this size, as KvikIO's did.
constexpr std::size_t kPartSize = std::size_t{1} << 16U;

template <class Kind, class Encoding, class Decoding>
std::shared_ptr<Manager> make(const Encoding& encoding, Decoding decoding, cudaStream_t stream) {
  decoding.backend = NVCOMP_DECOMPRESS_BACKEND_CUDA;
  return std::make_shared<Kind>(kPartSize, encoding, decoding, stream,
                                nvcomp::ComputeAndVerifyIfPresent);
}

#define BLAZARR_MANAGER(name)                                           \
  make<nvcomp::name##Manager>(nvcompBatched##name##CompressDefaultOpts, \
                              nvcompBatched##name##DecompressDefaultOpts, stream)

std::shared_ptr<Manager> new_manager(Format format, bool by_bytes, cudaStream_t stream) {
  if (format == Format::kAnsContainer) return BLAZARR_MANAGER(ANS);
  if (format == Format::kBitcompContainer) return BLAZARR_MANAGER(Bitcomp);
  if (format == Format::kGdeflateContainer) return BLAZARR_MANAGER(Gdeflate);
  if (format == Format::kLz4Container) return BLAZARR_MANAGER(LZ4);
  if (format == Format::kSnappyContainer) return BLAZARR_MANAGER(Snappy);
  nvcompBatchedCascadedCompressOpts_t options = nvcompBatchedCascadedCompressDefaultOpts;
  if (by_bytes) options.type = NVCOMP_TYPE_UCHAR;
  return make<nvcomp::CascadedManager>(options, nvcompBatchedCascadedDecompressDefaultOpts, stream);
}

nvcomp::nvcompFormatType_t name_in_nvcomp(Format format) {
  using enum nvcomp::nvcompFormatType_t;
  if (format == Format::kAnsContainer) return ANS;
  if (format == Format::kBitcompContainer) return Bitcomp;
  if (format == Format::kGdeflateContainer) return GDeflate;
  if (format == Format::kLz4Container) return LZ4;
  return format == Format::kSnappyContainer ? Snappy : Cascaded;
}

const std::uint8_t* bytes(const std::byte* address) {
  return reinterpret_cast<const std::uint8_t*>(address);
}

std::uint8_t* bytes(std::byte* address) { return reinterpret_cast<std::uint8_t*>(address); }

nvcompStatus_t status_of(const auto& configuration) {
  const nvcompStatus_t* const status = configuration.get_status();
  return status != nullptr ? *status : nvcompSuccess;
}

}  // namespace

Manager& Managers::manager(Format format, std::size_t size) {
  // Cascaded works on whole ints by default, and may crash on less.
  const bool by_bytes = format == Format::kCascadedContainer && size % sizeof(std::int32_t) != 0;
  std::shared_ptr<Manager>& kept = managers_[{format, by_bytes}];
  if (!kept) kept = new_manager(format, by_bytes, stream_);
  return *kept;
}

template <class Work>
bool Managers::attempt(bool may_refuse, const Work& work) {
  check(cudaStreamSynchronize(stream_), "finish its work");
  std::string problem;
  try {
    work();
  } catch (const nvcomp::NVCompException& error) {
    problem = error.what();
    may_refuse = may_refuse && error.get_error() != nvcompErrorCudaError;
  } catch (const std::runtime_error& error) {
    problem = error.what();
    may_refuse = false;
  }
  check(cudaStreamSynchronize(stream_), "finish nvCOMP's work");
  if (!problem.empty() && !may_refuse) fail("nvCOMP failed: " + problem);
  return problem.empty();
}

std::size_t Managers::capacity(Format format, std::size_t size) {
  std::size_t most = 0;
  attempt(false, [&] {
    most = manager(format, size).configure_compression(size).max_compressed_buffer_size;
  });
  return most;
}

std::size_t Managers::encode(Format format, const std::byte* from, std::size_t size,
                             std::byte* to) {
  // The configuration holds the status, so it must last until the stream has finished.
  std::optional<nvcomp::CompressionConfig> configuration;
  attempt(false, [&] {
    configuration = manager(format, size).configure_compression(size);
    manager(format, size).compress(bytes(from), bytes(to), *configuration);
  });
  if (const nvcompStatus_t status = status_of(*configuration); status != nvcompSuccess) {
    fail(std::string("nvCOMP cannot encode a chunk: ") + nvcompGetStatusString(status));
  }
  std::size_t encoded = 0;
  attempt(false, [&] { encoded = manager(format, size).get_compressed_output_size(bytes(to)); });
  if (encoded == 0 || encoded > configuration->max_compressed_buffer_size) {
    fail("nvCOMP gave a container of an impossible size");
  }
  return encoded;
}

// Only the header is read, which lies within the slack of even an empty input.
std::optional<std::size_t> Managers::content(Format format, const std::byte* from,
                                             std::size_t size) {
  std::optional<std::size_t> decoded;
  attempt(true, [&] {
    if (size == 0 || nvcomp::get_compression_format(bytes(from), stream_) != name_in_nvcomp(format))
      return;
    Manager& any = manager(format, 0);
    if (any.get_compressed_output_size(bytes(from)) != size) return;
    decoded = any.get_decompressed_output_size(bytes(from));
  });
  return decoded;
}

bool Managers::decode(Format format, const std::byte* from, std::byte* to, std::size_t size) {
  std::optional<nvcomp::DecompressionConfig> configuration;
  const bool ran = attempt(true, [&] {
    configuration = manager(format, size).configure_decompression(bytes(from));
    if (configuration->decomp_data_size != size) return;
    manager(format, size).decompress(bytes(to), bytes(from), *configuration);
  });
  return ran && configuration->decomp_data_size == size &&
         status_of(*configuration) == nvcompSuccess;
}

}  // namespace blazarr::cuda
