// Read-only stores whose values lie in other files: Icechunk repositories, kerchunk's references,
// and zip files on servers.
//
// References are untrusted. They are followed only inside the repository or below the folder of
// their JSON, and below the prefixes of `RemoteOptions::allow`. Any other read throws a
// `StoreError` of `EACCES`. A referenced file that is absent, too short or changed is a
// `StoreError` too.
#pragma once

#include "blazarr/address.h"
#include "blazarr/remote.h"

namespace blazarr {

/// At most one of these is set. By default, it is the branch "main".
struct IcechunkVersion {
  std::string branch = {};
  std::string tag = {};
  std::string snapshot = {};
};

/// One snapshot of a repository.
BLAZARR_API std::shared_ptr<Store> icechunk_store(std::string_view address,
                                                  const IcechunkVersion& version = {},
                                                  const RemoteOptions& options = {});

/// The snapshot that a store reads, and the repository's branches and tags with theirs.
struct IcechunkRefs {
  std::string snapshot = {};
  std::map<std::string, std::string> branches = {};
  std::map<std::string, std::string> tags = {};
};

/// These give nothing for any other kind of store.
BLAZARR_API std::optional<std::string> icechunk_snapshot(const Store& store);
BLAZARR_API std::optional<IcechunkRefs> icechunk_refs(const Store& store);

/// Gives a plain URL its Icechunk step, if it leads to a repository or, in a bucket, into one. It
/// takes two requests for each folder that it tries.
BLAZARR_API std::optional<Address> in_repository(Address address,
                                                 const RemoteOptions& options = {});

/// kerchunk's JSON of version 0 or 1, at an address or as text.
BLAZARR_API std::shared_ptr<Store> reference_store(std::string_view address,
                                                   const RemoteOptions& options = {});
BLAZARR_API std::shared_ptr<Store> reference_store_from_json(std::string_view json,
                                                             const RemoteOptions& options = {});

/// Takes the steps of an address. The path in the store is the last step's `inside`.
BLAZARR_API std::shared_ptr<Store> open_archive(const Address& address,
                                                const RemoteOptions& options = {});

/// Gives a URL the step that it implies, if a part of it ends in `.zip`, `.ozx` or `.json` and the
/// server has a file of that name. Only such a URL takes a request.
BLAZARR_API Address with_implied_step(Address address, const RemoteOptions& options = {});

}  // namespace blazarr
