// nvCOMP's batched calls, for the standard formats.
#pragma once

#include <nvcomp.h>

#include "gpu/backend.h"

namespace blazarr::cuda {

// Of these, only the scratch size for encoding zstd needs a GPU.
std::optional<device::CodingNeeds> coding_needs(device::Format format, device::Direction direction,
                                                std::size_t count, std::size_t chunk_size);
std::optional<nvcompAlignmentRequirements_t> coding_alignments(device::Format format,
                                                               device::Direction direction);

nvcompStatus_t launch_coding(const device::CodingBatch& batch, cudaStream_t stream);

}  // namespace blazarr::cuda
