#pragma once

#include "padded/prefetcher.h"

namespace blazarr {

// A reader of any source, once that has been surveyed.
PaddedReader make_padded_reader(std::shared_ptr<const ItemSource> source, Survey survey,
                                const PaddedOptions& options);

}  // namespace blazarr
