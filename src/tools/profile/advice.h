#pragma once

#include <string>
#include <vector>

#include "runtime/trace_recording.h"

namespace blazarr {

// What a profile shows to be wasteful, each as a finding, a colon, and what would help.
std::vector<std::string> advise(const trace::Totals& totals);

}  // namespace blazarr
