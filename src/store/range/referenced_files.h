// Decides which locations references may lead to, and with which options they are opened.
//
// A location is first brought into the form in which it will be opened: links resolved, escapes
// decoded. Only that form is compared with the prefixes, part by part, and so is each redirect.
#pragma once

#include <map>

#include "blazarr/remote.h"
#include "store/range/source_file.h"

namespace blazarr {

// Thread-safe.
class ReferencedFiles {
 public:
  // `home` is the address of the folder that is always allowed, or is empty. `options` are for
  // that folder, and have the other prefixes. Throws `ArgumentError`.
  ReferencedFiles(const std::string& home, const RemoteOptions& options);

  // The most that the store of any allowed file has.
  int concurrency() const { return concurrency_; }
  // A hash of all that decides which file a location stands for.
  const std::string& identity() const { return identity_; }

  // Icechunk percent-encodes the paths of all its URLs, and fsspec only those of HTTP.
  enum class Escapes : std::uint8_t { kInAllUrls, kInHttp };
  // Throws a `StoreError` of `EACCES` if the location is not allowed.
  std::shared_ptr<const SourceFile> find(std::string_view location, Escapes escapes);

  struct Rule;

 private:
  std::shared_ptr<const SourceFile> resolve(std::string_view location, Escapes escapes);

  std::shared_ptr<const std::vector<Rule>> rules_;
  std::string home_;
  std::string identity_;
  int concurrency_ = 0;
  // `LeafLock(this)` guards these.
  std::map<std::string, std::shared_ptr<const SourceFile>, std::less<>> files_;
  std::map<std::string, std::shared_ptr<Store>, std::less<>> stores_;
};

}  // namespace blazarr
