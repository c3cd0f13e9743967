// The checks that decode nothing.
#pragma once

#include "tools/scan/hierarchy.h"
#include "tools/scan/stored_chunks.h"
#include "tools/verify/findings.h"

namespace blazarr {

void find_strays(const StoredArray& array, const StoredChunks& stored_chunks, Findings& findings);
void find_strays(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                 Findings& findings);

// A subgroup may have a summary of its own, which serves those who open it directly.
void check_summary(Store& store, const Hierarchy& hierarchy, const ScannedNode& group,
                   Findings& findings);

}  // namespace blazarr
