// Zip files: every member is listed, then read whole and by range.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "harness.h"

namespace blazarr::fuzz {
namespace {

// Holds the input under a name, for as long as the object lives.
class InputFile {
 public:
  explicit InputFile(std::string_view contents) {
    std::ofstream(path_, std::ios::binary) << contents;
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() { ::unlink(path_.c_str()); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ = "input-" + std::to_string(::getpid()) + ".zip";
};

void read_member(Store& store, const std::string& key) {
  expect(("/" + key + "/").find("/../") == std::string::npos, "no key leaves the store");
  const std::shared_ptr<const Snapshot> member = store.open(key);
  expect(member != nullptr, "a listed key opens");
  if (member->size() > kMaxChunkBytes) return;
  const std::uint64_t offset = member->size() / 3;
  std::vector<char> part(member->size() / 2);
  const ReadRequest request = {.offset = offset, .into = std::as_writable_bytes(std::span(part))};
  expect(member->read({&request, 1}), "a file that has not changed can be read");
  const std::string whole = store.get(key).value_or("");
  expect(whole.substr(offset, part.size()) == std::string(part.begin(), part.end()),
         "a range reads as its part of the whole");
}

}  // namespace

void run(std::string_view input) {
  const InputFile file(input);
  const std::shared_ptr<Store> store = zip_store(file.path());
  store->list_folder("");
  std::vector<std::string> keys;
  store->list("", [&](std::string_view key) { keys.emplace_back(key); });
  for (const std::string& key : keys) succeeds([&] { read_member(*store, key); });
}

}  // namespace blazarr::fuzz
