// The stream writer. The other half is blazarr/_stream.py.
#include "module.h"
#include "numpy_api.h"
#include "numpy_memory.h"
#include "selection.h"

// After numpy_api.h, which sets NumPy up.
#include <numpy/arrayscalars.h>

namespace blazarr::python {
namespace {

// A larger row takes so long to copy that other threads should run meanwhile.
constexpr std::size_t kMostBytesUnderGil = 256 * kKiB;

// The fast path of `push`: one NumPy row or number to one lane, without waiting. It returns false
// for whatever is unusual or wrong, and leaves that to the general path.
class QuickPush {
 public:
  explicit QuickPush(binding::RowSink sink)
      : sink_(std::move(sink)), dtype_(to_numpy(sink_.dtype)) {
    const int type = as_descr(dtype_)->type_num;
    takes_numbers_ = sink_.row_shape.empty() && PyTypeNum_ISNUMBER(type);
    for (const std::optional<std::string>& name : sink_.axis_names) {
      PyObject* keyword = (name ? nb::cast(Name{*name}) : nb::none()).release().ptr();
      // The keywords that are written in a call are interned too, so addresses can be compared.
      if (name) PyUnicode_InternInPlace(&keyword);
      keywords_.push_back(nb::steal(keyword));
    }
  }

  bool push(PyObject* row, PyObject* keywords, PyObject* const* values) const {
    Dims position(keywords_.size(), -1);
    const Py_ssize_t count = keywords != nullptr ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t i = 0; i < count; ++i) {
      const auto known =
          std::ranges::find(keywords_, PyTuple_GetItem(keywords, i), &nb::object::ptr);
      const std::int64_t index = to_index(values[i]);
      if (known == keywords_.end() || index < 0) return false;
      position[known - keywords_.begin()] = index;
    }
    if (!PyArray_Check(row)) return push_number(position, row);
    return !may_lack_elements(row, sink_.dtype) && push_array(position, as_array(row));
  }

 private:
  // Returns a negative number unless `value` is a plain integer that can be an index.
  static std::int64_t to_index(PyObject* value) {
    if (PyLong_CheckExact(value)) {
      int overflow = 0;
      return PyLong_AsLongLongAndOverflow(value, &overflow);
    }
    return PyArray_IsScalar(value, Long) ? reinterpret_cast<PyLongScalarObject*>(value)->obval : -1;
  }

  bool push_array(DimsView position, PyArrayObject* row) const {
    if (!std::ranges::equal(std::span(PyArray_DIMS(row), PyArray_NDIM(row)), sink_.row_shape)) {
      return false;
    }
    nb::object converted;
    if (!PyArray_IS_C_CONTIGUOUS(row) ||
        PyArray_EquivTypes(PyArray_DESCR(row), as_descr(dtype_)) == 0) {
      converted = to_array(reinterpret_cast<PyObject*>(row), dtype_,
                           NPY_ARRAY_FORCECAST | NPY_ARRAY_C_CONTIGUOUS);
      row = as_array(converted);
    }
    return sink_.try_push(position, PyArray_DATA(row));
  }

  bool push_number(DimsView position, PyObject* row) const {
    if (!takes_numbers_ || !is_number(row)) return false;
    alignas(16) std::array<std::byte, sizeof(std::complex<double>)> element{};
    if (PyArray_Pack(as_descr(dtype_), element.data(), row) < 0) throw nb::python_error();
    return sink_.try_push(position, element.data());
  }

  static bool is_number(PyObject* value) {
    return PyFloat_Check(value) || PyLong_Check(value) || PyComplex_Check(value) ||
           PyArray_IsScalar(value, Number) || PyArray_IsScalar(value, Bool);
  }

  binding::RowSink sink_;
  nb::object dtype_;
  bool takes_numbers_ = false;
  // The names of the lane axes and the row axis.
  std::vector<nb::object> keywords_;
};

// NumPy takes neither a PyTorch tensor that requires gradients, nor one of a type that it lacks.
nb::object for_numpy(nb::handle values) {
  if (PyArray_Check(values.ptr()) || !nb::hasattr(values, "resolve_conj"))
    return nb::borrow(values);
  return nb::module_::import_("blazarr._stream").attr("_from_torch")(values);
}

// The keywords of a call, and the arrays that they borrow.
class Keywords {
 public:
  explicit Keywords(const nb::dict& keywords) : key_(parse(keywords)) {
    const Selection& selection = key_.selection();
    for (std::size_t i = 0; i < selection.names.size(); ++i) {
      Index index = selection.indices[i];
      // An array without axes, such as the counter of a JAX loop, is an integer.
      const auto* const array = std::get_if<Indices>(&index);
      if (array != nullptr && array->shape.empty()) index = std::int64_t{*array->data};
      index_.emplace_back(selection.names[i], std::move(index));
    }
  }

  const NamedIndex& index() const { return index_; }

 private:
  // A stream writer throws `IndexError` only for what is out of range.
  static Key parse(const nb::dict& keywords) {
    try {
      return {keywords, 0};
    } catch (const IndexError& error) {
      throw ArgumentError(error.cause());
    }
  }

  Key key_;
  NamedIndex index_;
};

class Writer {
 public:
  // A name, an array, and whether it stores empty chunks.
  using Given = std::vector<std::tuple<Name, Array, bool>>;

  Writer(const Given& arrays, const StreamOptions& options) {
    std::map<std::string, std::pair<Array, WriteOptions>> named;
    for (const auto& [name, array, write_empty_chunks] : arrays) {
      named.try_emplace(name.text, array, WriteOptions{.write_empty_chunks = write_empty_chunks});
    }
    writer_ = without_gil([&] { return binding::make_stream_writer(named, options); });
    for (binding::RowSink& sink : binding::row_sinks(*writer_)) {
      if (product(sink.row_shape) * sink.dtype.size() > kMostBytesUnderGil) continue;
      numbers_[nb::cast(Name{sink.name})] = quick_.size();
      quick_.emplace_back(std::move(sink));
    }
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    without_gil([&] { writer_.reset(); });
  }

  StreamWriter& get() const { return *writer_; }

  bool try_push(PyObject* const* arguments, PyObject* keywords) const {
    if (!PyUnicode_CheckExact(arguments[0])) return false;
    PyObject* const number = PyDict_GetItemWithError(numbers_.ptr(), arguments[0]);
    return number != nullptr &&
           quick_[PyLong_AsSize_t(number)].push(arguments[1], keywords, arguments + 2);
  }

  // `Method` is `push` or `write`.
  template <void (StreamWriter::*Method)(std::string_view, const ConstView&, const NamedIndex&)>
  void store(const Name& name, nb::handle given, const nb::dict& keywords) const {
    const Keywords index(keywords);
    const Array& array = binding::array_of(*writer_, name.text);
    const Values values(for_numpy(given), array, array.dtype(), {});
    without_gil([&] { (get().*Method)(name.text, values.view(), index.index()); });
  }

 private:
  std::unique_ptr<StreamWriter> writer_;
  // Maps an array's name to its index in `quick_`.
  nb::dict numbers_;
  std::vector<QuickPush> quick_;
};

// Written against the C API, since nanobind would build a dict of the keywords for every row.
PyObject* push(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "push() takes a name and a row by position");
  try {
    if (nb::inst_ready(self) && nb::inst_ptr<Writer>(self)->try_push(arguments, keywords)) {
      Py_RETURN_NONE;
    }
    const nb::dict index;
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_Size(keywords); ++i) {
      index[nb::handle(PyTuple_GetItem(keywords, i))] = nb::handle(arguments[count + i]);
    }
    // The general path goes through nanobind, which translates the exceptions.
    return PyObject_CallMethod(self, "_push", "OOO", arguments[0], arguments[1], index.ptr());
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

constexpr const char* kPushDoc = R"(push($self, name, row, /, **index)
--

Copies the next row of a lane, converting it as NumPy assignment does.

The keywords pick the lane by dimension name; with a slice, `row` has one row for each lane.
The row's own index may be given too, and must then be the next one.)";

void add_push(nb::handle type) {
  // The cast goes through a type that matches all functions, as CPython's own does.
  static PyMethodDef method = {"push",
                               reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(push)),
                               METH_FASTCALL | METH_KEYWORDS, kPushDoc};
  type.attr("push") =
      checked(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

void construct(Writer* self, const Writer::Given& arrays, std::optional<std::string> along,
               std::optional<std::int64_t> buffer_rows, std::optional<int> threads,
               std::optional<std::uint64_t> memory, bool grow, bool resume,
               std::optional<bool> durable, std::optional<int> buffer_device) {
  new (self) Writer(
      arrays,
      {std::move(along), buffer_rows, threads, memory, grow, resume, durable, {}, buffer_device});
}

}  // namespace

void bind_stream(nb::module_& module) {
  using nb::arg;
  nb::class_<Writer> writer(module, "StreamWriter");
  writer.def("__init__", construct)
      .def("_push", &Writer::store<&StreamWriter::push>, arg(), arg().none(), arg())
      .def("_write", &Writer::store<&StreamWriter::write>, arg(), arg().none(), arg())
      .def("_flush", [](const Writer& self,
                        bool full_only) { without_gil([&] { self.get().flush(full_only); }); })
      .def("_wait", [](const Writer& self) { without_gil([&] { self.get().wait(); }); })
      .def("_close", [](const Writer& self) { without_gil([&] { self.get().close(); }); })
      .def("_committed", [](const Writer& self, const Name& name, const nb::dict& keywords) {
        return self.get().committed(name.text, Keywords(keywords).index());
      });
  add_push(writer);
  module.def("committed_rows", [](const Array& array) {
    const LaneCounts counts = without_gil([&] { return committed_rows(array); });
    nb::object result = new_array(counts.shape, DataType::of<std::int64_t>());
    std::ranges::copy(counts.rows, static_cast<std::int64_t*>(PyArray_DATA(as_array(result))));
    return result;
  });
}

}  // namespace blazarr::python
