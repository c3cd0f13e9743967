// Loaders, for the Python module.
#include "binding/internal.h"
#include "loader/batch_queue.h"

namespace blazarr::binding {

void finish_loading() { loader::finish_loading(); }

}  // namespace blazarr::binding
