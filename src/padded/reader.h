// Makes a `PaddedReader` of any source of items.
#pragma once

#include "padded/scan.h"

namespace blazarr {

PaddedReader make_padded_reader(std::shared_ptr<const ItemSource> source, ItemScan scan,
                                const PaddedOptions& options);

}  // namespace blazarr
