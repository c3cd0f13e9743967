// The whole public API. Include this one: names may move among the headers below.
#pragma once

// IWYU pragma: begin_exports
#include "blazarr/address.h"
#include "blazarr/array.h"
#include "blazarr/batch.h"
#include "blazarr/cache.h"
#include "blazarr/codec.h"
#include "blazarr/convert.h"
#include "blazarr/copy.h"
#include "blazarr/cuda.h"
#include "blazarr/data_type.h"
#include "blazarr/errors.h"
#include "blazarr/group.h"
#include "blazarr/json.h"
#include "blazarr/loader.h"
#include "blazarr/padded.h"
#include "blazarr/profile.h"
#include "blazarr/progress.h"
#include "blazarr/remote.h"
#include "blazarr/runtime.h"
#include "blazarr/selection.h"
#include "blazarr/store.h"
#include "blazarr/stream.h"
#include "blazarr/text.h"
#include "blazarr/verify.h"
#include "blazarr/view.h"
// IWYU pragma: end_exports
