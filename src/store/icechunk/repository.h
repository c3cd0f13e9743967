// A repository's branches and tags. Version 1 has a file for each, and version 2 one for all.
#pragma once

#include <set>

#include "blazarr/archive.h"
#include "store/icechunk/metadata_file.h"

namespace blazarr::icechunk {

// Immutable. Its calls throw `StoreError`.
class Repository {
 public:
  Repository(std::shared_ptr<Store> store, std::string folder);

  const std::shared_ptr<Store>& store() const { return store_; }
  std::string key(std::string_view name) const;

  // The name of the version's snapshot.
  std::string resolve(const IcechunkVersion& version) const;
  // Without the `snapshot`.
  IcechunkRefs refs() const;

  // Turns `vcc://container/path` into a whole URL, and leaves any other as it is.
  std::string absolute(std::string location) const;

 private:
  void read_info(const MetadataFile& file);
  std::optional<std::string> read_ref(std::string_view kind, const std::string& name) const;
  bool is_deleted(const std::string& tag) const;
  [[noreturn]] void throw_absent(const std::string& cause) const;

  std::shared_ptr<Store> store_;
  std::string folder_;
  // These are empty in version 1.
  std::optional<IcechunkRefs> refs_;
  std::set<std::string> deleted_tags_;
  std::map<std::string, std::string, std::less<>> containers_;
};

// Whether the store's root is a repository. It takes up to two requests.
bool is_repository(Store& store);

}  // namespace blazarr::icechunk
