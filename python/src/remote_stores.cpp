// Stores on a network. The other half is blazarr/_storage/remote.py.
#include <cerrno>

#include "module.h"

namespace blazarr::python {
namespace {

// Has the interpreter release `object` when it next can, since any thread may drop a store.
void release_later(PyObject* object) {
  const auto release = [](void* pending) {
    Py_DECREF(static_cast<PyObject*>(pending));
    return 0;
  };
  try {
    const InterpreterPass pass;
    if (Py_IsInitialized() != 0) Py_AddPendingCall(release, object);
  } catch (const CancelledError&) {  // NOLINT(bugprone-empty-catch): the process is ending
  }
}

S3Credentials fetch_credentials(nb::handle source) {
  const InPython in_python;
  try {
    const auto [key, secret, token, expiry] =
        nb::cast<std::tuple<std::string, std::string, std::string, std::optional<std::time_t>>>(
            nb::module_::import_("blazarr._storage.remote").attr("ask_for_credentials")(source));
    S3Credentials credentials = {.key = key, .secret = secret, .token = token};
    if (expiry) credentials.expiry = std::chrono::system_clock::from_time_t(*expiry);
    return credentials;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_PermissionError)) throw;
    throw StoreError(EACCES, nb::cast<Name>(nb::str(error.value())).text);
  }
}

StoreHandle remote_store(const Name& url, const std::vector<std::pair<Name, Name>>& settings,
                         const nb::object& credentials) {
  RemoteOptions options;
  for (const auto& [name, value] : settings) options.set(name.text, value.text);
  if (!credentials.is_none()) {
    const std::shared_ptr<PyObject> source(credentials.inc_ref().ptr(), &release_later);
    options.s3.credentials = [source] { return fetch_credentials(source.get()); };
  }
  return {without_gil([&] { return open_store(url.text, false, options); })};
}

// A key's version, and when it was written and opened in seconds since 1970.
nb::object describe_key(const StoreHandle& handle, const Name& key) {
  const auto value = without_gil([&] { return handle.store->open(key.text); });
  if (!value) return nb::none();
  const std::optional<Snapshot::Times> times = value->times();
  if (!times) return nb::make_tuple(value->version(), nb::none(), nb::none());
  return nb::make_tuple(value->version(), std::chrono::system_clock::to_time_t(times->written),
                        std::chrono::system_clock::to_time_t(times->opened));
}

nb::object parent_store(const StoreHandle& handle) {
  const std::optional<Store::Parent> parent = handle.store->parent();
  if (!parent) return nb::none();
  return nb::make_tuple(StoreHandle{parent->store}, Name{parent->name});
}

void move_key(const StoreHandle& handle, const Name& from, const Name& to) {
  without_gil([&] { handle.store->move(from.text, to.text); });
}

}  // namespace

void bind_remote_stores(nb::module_& module) {
  module.def("remote_store", &remote_store, nb::arg(), nb::arg(), nb::arg().none());
  module.def("describe_store", [](const StoreHandle& handle) {
    const Store& store = *handle.store;
    return nb::make_tuple(Name{store.name()}, Name{store.identity("")}, store.read_only());
  });
  // For the tests of stores, whose servers are written in Python.
  module.def("describe_key", &describe_key);
  module.def("parent_store", &parent_store);
  module.def("move_key", &move_key);
}

}  // namespace blazarr::python
