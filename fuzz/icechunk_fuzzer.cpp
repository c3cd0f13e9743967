// An Icechunk repository in memory: every key is listed and read. No virtual chunk is allowed.
//
// The input is its files, each as a key, a zero byte and the contents, with a marker between them.
#include "harness.h"
#include "store/icechunk/icechunk_store.h"

namespace blazarr::fuzz {

void run(std::string_view input) {
  constexpr std::string_view kMarker = "\n--next--\n";
  const std::shared_ptr<Store> files = memory_store();
  for (std::size_t at = 0; at < input.size();) {
    const std::size_t end = std::min(input.find(kMarker, at), input.size());
    const Parts file(input.substr(at, end - at));
    files->put(file.header, file.body);
    at = end + kMarker.size();
  }
  const std::shared_ptr<Store> store = icechunk::open_repository(
      files, "", {}, std::make_unique<ReferencedFiles>("", RemoteOptions()));
  succeeds([&] { icechunk_refs(*store); });
  read_every_key(*store);
}

}  // namespace blazarr::fuzz
