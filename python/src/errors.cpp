// C++ errors become the classes of `blazarr.errors`.
#include "module.h"

namespace blazarr::python {
namespace {

// Keys and paths may be any bytes.
nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

void raise(const char* kind, const Error& error, int detail = 0) {
  try {
    const nb::object exception =
        nb::module_::import_("blazarr.errors")
            .attr("_from_native")(kind, text(error.what()), text(error.store()), text(error.key()),
                                  detail);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ArgumentError& error) {
    raise("ArgumentError", error);
  } catch (const IndexError& error) {
    raise("IndexError", error);
  } catch (const MetadataError& error) {
    raise("MetadataError", error);
  } catch (const UnknownCodecError& error) {
    raise("UnknownCodecError", error);
  } catch (const UnsupportedError& error) {
    raise("UnsupportedError", error);
  } catch (const LimitError& error) {
    raise("LimitError", error);
  } catch (const CorruptChunkError& error) {
    raise("CorruptChunkError", error);
  } catch (const ChunkNotFoundError& error) {
    raise("ChunkNotFoundError", error);
  } catch (const StoreError& error) {
    raise("StoreError", error, error.code());
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const ReadOnlyError& error) {
    raise("ReadOnlyError", error);
  } catch (const NodeNotFoundError& error) {
    raise("NodeNotFoundError", error);
  } catch (const NodeExistsError& error) {
    raise("NodeExistsError", error, error.found() == NodeKind::kGroup ? 1 : 0);
  } catch (const CancelledError& error) {
    raise("CancelledError", error);
  }
}

}  // namespace

nb::object raiser_of(const std::exception_ptr& failure) {
  if (!failure) return nb::none();
  return nb::cpp_function([failure] { std::rethrow_exception(failure); });
}

void bind_errors() { nb::register_exception_translator(translate); }

}  // namespace blazarr::python
