// The engine's end of a `blazarr._storage.zarr_requests.Requests`. Its methods are called without
// the GIL.
#pragma once

#include "module.h"

namespace blazarr::python {

// A reference that any thread may drop.
using SharedObject = std::shared_ptr<PyObject>;

// Bytes that a Python object owns.
struct ForeignBytes {
  SharedObject owner;
  ByteSpan bytes;
};

class BridgeLink {
 public:
  struct Opened {
    std::uint64_t size = 0;
    ForeignBytes part;
  };

  BridgeLink(nb::object requests, std::string name);

  const std::string& name() const { return name_; }

  // These give nothing for an absent key. A negative `start` counts from the end.
  std::optional<ForeignBytes> get(std::string_view key) const;
  std::optional<ForeignBytes> get_range(std::string_view key, std::int64_t start,
                                        std::int64_t end) const;
  // The part may also be the whole value.
  std::optional<Opened> open(std::string_view key, std::int64_t start, std::int64_t end) const;

  void put(std::string_view key, ByteSpan value) const;
  void erase(std::string_view key) const;
  void erase_folder(std::string_view folder) const;
  std::vector<std::string> list_below(std::string_view folder) const;
  FolderListing list_folder(std::string_view folder) const;

 private:
  // With the GIL.
  template <class... Arguments>
  nb::object request(const char* method, std::string_view key, const Arguments&... arguments) const;

  SharedObject requests_;
  std::string name_;
};

}  // namespace blazarr::python
