// Resolves a location inside a zip file. location.cpp also has the constructors of `Location`.
#pragma once

#include "blazarr/group.h"

namespace blazarr {

// `zip -r` puts a whole store under one top folder. If that folder is all that the zip file holds,
// this returns the location inside it: of a path that is found only there, or of a new member.
Location inside_top_folder(Location location);

}  // namespace blazarr
