// C++ errors become the classes of `blazarr.errors`.
#include "module.h"

namespace blazarr::python {
namespace {

// Keys and paths may be any bytes.
nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

template <class Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

// The name of the error's class in Python. Null for a plain `Error`, which is left to nanobind.
const char* class_of(const Error& error) {
  if (is<ArgumentError>(error)) return "ValueError";
  if (is<IndexError>(error)) return "IndexError";
  if (is<MetadataError>(error)) return "MetadataError";
  if (is<UnknownCodecError>(error)) return "UnknownCodecError";
  if (is<UnsupportedError>(error)) return "UnsupportedError";
  if (is<LimitError>(error)) return "LimitError";
  if (is<CorruptChunkError>(error)) return "CorruptChunkError";
  if (is<ChunkNotFoundError>(error)) return "ChunkNotFoundError";
  if (is<StoreError>(error)) return "StoreError";
  if (is<DeviceError>(error)) return "DeviceError";
  if (is<ReadOnlyError>(error)) return "ReadOnlyError";
  if (is<NodeNotFoundError>(error)) return "NodeNotFoundError";
  if (is<CancelledError>(error)) return "CancelledError";
  const auto* const exists = dynamic_cast<const NodeExistsError*>(&error);
  if (exists == nullptr) return nullptr;
  return exists->found() == NodeKind::kGroup ? "ContainsGroupError" : "ContainsArrayError";
}

// Throws `thrown` again if it is not for this translator.
nb::object to_exception(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StreamError& error) {
    nb::list failures;
    for (const StreamFailure& failure : error.failures()) {
      failures.append(nb::make_tuple(exception_of(failure.cause), Name{failure.message},
                                     Name{failure.array}, failure.lane, failure.first_row,
                                     failure.end_row));
    }
    return nb::module_::import_("blazarr._stream").attr("_from_failures")(failures);
  } catch (const Error& error) {
    const char* const kind = class_of(error);
    if (kind == nullptr) throw;
    const auto* const of_store = dynamic_cast<const StoreError*>(&error);
    return nb::module_::import_("blazarr.errors")
        .attr("_from_native")(kind, text(error.what()), text(error.store()), text(error.key()),
                              of_store != nullptr ? of_store->code() : 0);
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    const nb::object exception = to_exception(thrown);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace

nb::object exception_of(const std::exception_ptr& failure) {
  try {
    // The call goes through nanobind, which also translates the exceptions that are not ours.
    if (failure) nb::cpp_function([&] { std::rethrow_exception(failure); })();
    return nb::none();
  } catch (const nb::python_error& error) {
    return nb::borrow(error.value());
  }
}

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace blazarr::python
