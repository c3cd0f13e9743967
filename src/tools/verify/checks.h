// The checks that decode no chunk: for stray keys, and for stale consolidated metadata.
#pragma once

#include "tools/scan/hierarchy.h"
#include "tools/scan/stored_chunks.h"
#include "tools/verify/findings.h"

namespace blazarr {

void find_strays(const StoredArray& array, const StoredChunks& stored_chunks, Findings& findings);
void find_strays(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                 Findings& findings);

void check_consolidated(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                        Findings& findings);

}  // namespace blazarr
