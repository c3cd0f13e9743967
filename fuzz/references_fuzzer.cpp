// kerchunk's JSON: every key is listed and read. No file is allowed, so only inline values come.
#include "blazarr/archive.h"
#include "harness.h"

namespace blazarr::fuzz {

void run(std::string_view input) { read_every_key(*reference_store_from_json(input)); }

}  // namespace blazarr::fuzz
