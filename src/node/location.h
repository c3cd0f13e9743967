// Places that stand for other places.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

// For a place in a zip file. One that is just one folder stands for that folder too.
Location inside_top_folder(Location place);

}  // namespace blazarr
