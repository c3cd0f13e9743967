// Passes the engine's requests to a store of zarr-python, through a
// `blazarr._storage.zarr_requests.Requests`. src/binding/foreign_store.cpp makes a `Store` of that.
#include "module.h"

namespace blazarr::python {
namespace {

using ForeignBytes = binding::ForeignStore::Bytes;

ForeignBytes bytes_in(nb::object object) {
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const ByteSpan bytes(static_cast<const std::byte*>(view.buf), view.len);
  // NumPy's memory stays where it is for as long as the array is referred to.
  PyBuffer_Release(&view);
  return {share(std::move(object)), bytes};
}

std::optional<ForeignBytes> bytes_or_nothing(nb::object object) {
  if (object.is_none()) return std::nullopt;
  return bytes_in(std::move(object));
}

std::vector<std::string> names_in(nb::handle list) {
  std::vector<std::string> names;
  for (const nb::handle name : list) names.push_back(nb::cast<Name>(name).text);
  return names;
}

// Waits for `(result, error)`. The request is abandoned if the call is cancelled or Python exits.
nb::object outcome_of(const nb::object& request) {
  try {
    while (true) {
      if (nb::object outcome = request.attr("poll")(); !outcome.is_none()) return outcome;
      const InterpreterPass still_running;
      checkpoint();
    }
  } catch (const std::exception&) {
    request.attr("abandon")();
    throw;
  }
}

// Its methods are called without the GIL.
class ZarrPythonStore final : public binding::ForeignStore {
 public:
  ZarrPythonStore(nb::object requests, std::string name)
      : requests_(share(std::move(requests))), name_(std::move(name)) {}

  const std::string& name() const override { return name_; }

  std::optional<Bytes> get(std::string_view key) const override {
    const InPython in_python;
    return bytes_or_nothing(request("get", key));
  }

  std::optional<Bytes> get_range(std::string_view key, std::int64_t start,
                                 std::int64_t end) const override {
    const InPython in_python;
    return bytes_or_nothing(request("get_range", key, start, end));
  }

  std::optional<Opened> open(std::string_view key, std::int64_t start,
                             std::int64_t end) const override {
    const InPython in_python;
    const nb::object opened = request("open", key, start, end);
    if (opened.is_none()) return std::nullopt;
    return Opened{.size = nb::cast<std::uint64_t>(opened[0]), .part = bytes_in(opened[1])};
  }

  void put(std::string_view key, ByteSpan value) const override {
    const InPython in_python;
    request("put", key, nb::bytes(value.data(), value.size()));
  }

  void erase(std::string_view key) const override {
    const InPython in_python;
    request("erase", key);
  }

  void erase_folder(std::string_view folder) const override {
    const InPython in_python;
    request("erase_folder", folder);
  }

  std::vector<std::string> list_below(std::string_view folder) const override {
    const InPython in_python;
    return names_in(request("list_below", folder));
  }

  FolderListing list_folder(std::string_view folder) const override {
    const InPython in_python;
    const nb::object listing = request("list_folder", folder);
    return {.keys = names_in(listing[0]), .folders = names_in(listing[1])};
  }

 private:
  // The caller holds the GIL.
  template <class... Arguments>
  nb::object request(const char* method, std::string_view key,
                     const Arguments&... arguments) const {
    const nb::handle requests(requests_.get());
    const nb::object outcome =
        outcome_of(requests.attr("start")(method, Name{std::string(key)}, arguments...));
    if (outcome[1].is_none()) return outcome[0];
    const nb::object fault = requests.attr("describe")(outcome[1]);
    std::string cause = nb::cast<Name>(fault[1]).text;
    if (nb::cast<bool>(fault[2])) throw UnsupportedError(std::move(cause), name_, key);
    throw StoreError(nb::cast<int>(fault[0]), std::move(cause), name_, key);
  }

  std::shared_ptr<PyObject> requests_;
  std::string name_;
};

}  // namespace

void bind_zarr_store(nb::module_& module) {
  module.def("bridged_store", [](nb::object requests, const Name& name, std::uint64_t serial_number,
                                 int concurrency, int holds) {
    return StoreHandle{
        binding::adapt_store(std::make_shared<ZarrPythonStore>(std::move(requests), name.text),
                             serial_number, concurrency, static_cast<Store::Holds>(holds))};
  });
  module.def("computed_store", [](const Name& name, nb::object get) {
    return StoreHandle{
        binding::computed_store(name.text, [get = share(std::move(get))](std::string_view key) {
          const InPython in_python;
          return bytes_or_nothing(nb::handle(get.get())(Name{std::string(key)}));
        })};
  });
}

}  // namespace blazarr::python
