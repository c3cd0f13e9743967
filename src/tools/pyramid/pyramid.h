#pragma once

#include "blazarr/image.h"
#include "tools/copy/copy_plan.h"

namespace blazarr {

CopyJob make_job(const CopySource& source, const Location& target, const PyramidOptions& options);

}  // namespace blazarr
