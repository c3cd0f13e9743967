// Resolves a location inside a zip file. location.cpp also has the constructors of `Location`.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

// `zip -r` puts a whole store under one top folder. If that folder is all that the zip file holds,
// and the path is found only inside it, this returns the location there.
Location inside_top_folder(Location location);

}  // namespace blazarr
