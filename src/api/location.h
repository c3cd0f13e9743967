// Places that stand for other places.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

// For a place in a zip file. One that is just one folder stands for that folder too.
Location inside_top_folder(Location place);

// The same place, in a store that reaches up to the top of the hierarchy that a local folder is in.
// Only through that store are the summaries above it kept true. One that went on describing an
// array that was overwritten would have readers decode the new chunks wrongly.
Location within_hierarchy(const Location& place);

}  // namespace blazarr
