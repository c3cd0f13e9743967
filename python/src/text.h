// Strings between Python and the engine. A file's name need not be UTF-8, and must survive.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

namespace blazarr::python {

// A key or a node's name. Bytes that are not UTF-8 are surrogates in Python, as with `os.fsdecode`.
struct Name {
  std::string text;
};

inline std::vector<Name> to_names(const std::vector<std::string>& texts) {
  std::vector<Name> names;
  names.reserve(texts.size());
  for (const std::string& text : texts) names.push_back({text});
  return names;
}

inline nanobind::bytes to_bytes(std::string_view bytes) {
  return nanobind::bytes(bytes.data(), bytes.size());
}

inline std::string_view view_of(const nanobind::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

}  // namespace blazarr::python

namespace nanobind::detail {

template <>
struct type_caster<blazarr::python::Name> {
  NB_TYPE_CASTER(blazarr::python::Name, const_name("str"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.text.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const Value& name, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(name.text.data(), static_cast<Py_ssize_t>(name.text.size()),
                                "surrogateescape");
  }
};

}  // namespace nanobind::detail
