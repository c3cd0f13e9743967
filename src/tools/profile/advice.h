// Finds waste in a profile's counters, and says what would help.
#pragma once

#include <string>
#include <vector>

#include "runtime/trace_recording.h"

namespace blazarr {

// Each line is a finding, a colon, and the remedy.
std::vector<std::string> advise(const trace::Totals& totals);

}  // namespace blazarr
