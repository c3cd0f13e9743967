// Stores on a network, and archives. The other half is blazarr/_storage/remote.py and archives.py.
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
            nb::module_::import_("blazarr._storage.options").attr("ask_for_credentials")(source));
    S3Credentials credentials = {.key = key, .secret = secret, .token = token};
    if (expiry) credentials.expiry = std::chrono::system_clock::from_time_t(*expiry);
    return credentials;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_PermissionError)) throw;
    throw StoreError(EACCES, nb::cast<Name>(nb::str(error.value())).text);
  }
}

// The options as text, and the function that gives credentials, or None.
using Options = std::pair<std::vector<std::pair<Name, Name>>, nb::object>;

Options as_options(nb::handle pair) { return {nb::cast<Options::first_type>(pair[0]), pair[1]}; }

RemoteOptions to_options(std::string_view url, const Options& given) {
  RemoteOptions options;
  for (const auto& [name, value] : given.first) options.set(name.text, value.text);
  if (given.second.is_none()) return options;
  const std::shared_ptr<PyObject> source(given.second.inc_ref().ptr(), &release_later);
  const Address::Kind kind = Address::parse(url).kind;
  if (kind != Address::Kind::kGoogle && kind != Address::Kind::kAzure) {
    options.s3.credentials = [source] { return fetch_credentials(source.get()); };
    return options;
  }
  options.access_token = [source] {
    const S3Credentials found = fetch_credentials(source.get());
    return AccessToken{found.token, found.expiry};
  };
  return options;
}

// An archive's options, with each allowed prefix and its own, if it has any.
RemoteOptions to_options(std::string_view url, const Options& given, const nb::list& allow) {
  RemoteOptions options = to_options(url, given);
  for (const nb::handle entry : allow) {
    AllowedPrefix& added = options.allow.emplace_back(AllowedPrefix{nb::cast<Name>(entry[0]).text});
    if (!entry[1].is_none())
      added.options =
          std::make_shared<RemoteOptions>(to_options(added.prefix, as_options(entry[1])));
  }
  return options;
}

StoreHandle remote_store(const Name& url, nb::handle given) {
  const RemoteOptions options = to_options(url.text, as_options(given));
  return {without_gil([&] { return binding::remote_store(url.text, options); })};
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
  module.def("remote_store", &remote_store);
  module.def("with_implied_step", [](const Address& address, nb::handle given) {
    const RemoteOptions options = to_options(address.place, as_options(given));
    return without_gil([&] { return with_implied_step(address, options); });
  });
  module.def("in_repository", [](const Address& address, nb::handle given) {
    const RemoteOptions options = to_options(address.place, as_options(given));
    return without_gil([&] { return in_repository(address, options); });
  });
  module.def("open_archive", [](const Address& address, nb::handle given, const nb::list& allow) {
    const RemoteOptions options = to_options(address.place, as_options(given), allow);
    return StoreHandle{without_gil([&] { return open_archive(address, options); })};
  });
  module.def(
      "references_from_json", [](std::string_view json, nb::handle given, const nb::list& allow) {
        const RemoteOptions options = to_options("", as_options(given), allow);
        return StoreHandle{without_gil([&] { return reference_store_from_json(json, options); })};
      });
  module.def("icechunk_snapshot",
             [](const StoreHandle& handle) { return icechunk_snapshot(*handle.store); });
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
