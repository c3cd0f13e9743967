// The stream writer. The other half is blazarr/_stream.py.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/arithmetic.h"
#include "module.h"
#include "missing_values.h"
#include "numpy_api.h"
#include "numpy_memory.h"
#include "selection.h"
#include "stream/writer.h"
#include "text.h"

// After numpy_api.h, which sets NumPy up.
#include <numpy/arrayscalars.h>

namespace blazarr::python {
namespace {

// A larger row takes so long to copy that other threads should run meanwhile.
constexpr std::size_t kMostBytesUnderGil = 256 * kKiB;

// Pushes one NumPy row or number to one lane, if that takes no waiting. Whatever else is unusual or
// wrong is left to the general route.
class QuickPush {
 public:
  explicit QuickPush(const StreamMember& member)
      : stream_(*member.stream), layout_(stream_.layout()), dtype_(to_numpy(member.array.dtype())) {
    const int type = as_descr(dtype_)->type_num;
    takes_numbers_ = layout_.row_shape().empty() && PyTypeNum_ISNUMBER(type);
    for (std::size_t axis = 0; axis <= layout_.axis(); ++axis) {
      const std::optional<std::string>& name = member.names[axis];
      const bool usable = name && find_axis(member.names, *name) == axis;
      PyObject* keyword = (usable ? nb::cast(Name{*name}) : nb::none()).release().ptr();
      // The keywords that are written in a call are interned too, so addresses can be compared.
      if (usable) PyUnicode_InternInPlace(&keyword);
      keywords_.push_back(nb::steal(keyword));
    }
  }

  bool push(PyObject* row, PyObject* keywords, PyObject* const* values) const {
    const std::size_t row_axis = layout_.axis();
    Dims position(row_axis + 1, -1);
    const Py_ssize_t count = keywords != nullptr ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t i = 0; i < count; ++i) {
      const auto known =
          std::ranges::find(keywords_, PyTuple_GetItem(keywords, i), &nb::object::ptr);
      const std::int64_t index = to_index(values[i]);
      if (known == keywords_.end() || index < 0) return false;
      position[known - keywords_.begin()] = index;
    }
    const auto lane = lane_number(DimsView(position).first(row_axis), layout_.lane_shape());
    if (!lane) return false;
    std::optional<std::int64_t> index;
    if (position[row_axis] >= 0) index = position[row_axis];
    if (!PyArray_Check(row)) return push_number(*lane, index, row);
    return !may_lack_elements(row, layout_.array().metadata().dtype) &&
           push_array(*lane, index, as_array(row));
  }

 private:
  // Negative if it is not plainly an index.
  static std::int64_t to_index(PyObject* value) {
    if (PyLong_CheckExact(value)) {
      int overflow = 0;
      return PyLong_AsLongLongAndOverflow(value, &overflow);
    }
    return PyArray_IsScalar(value, Long) ? reinterpret_cast<PyLongScalarObject*>(value)->obval : -1;
  }

  bool push_array(std::int64_t lane, std::optional<std::int64_t> index, PyArrayObject* row) const {
    if (!std::ranges::equal(std::span(PyArray_DIMS(row), PyArray_NDIM(row)), layout_.row_shape())) {
      return false;
    }
    nb::object converted;
    if (!PyArray_IS_C_CONTIGUOUS(row) ||
        PyArray_EquivTypes(PyArray_DESCR(row), as_descr(dtype_)) == 0) {
      converted = to_array(reinterpret_cast<PyObject*>(row), dtype_,
                           NPY_ARRAY_FORCECAST | NPY_ARRAY_C_CONTIGUOUS);
      row = as_array(converted);
    }
    return stream_.try_push(lane, index, static_cast<const std::byte*>(PyArray_DATA(row)));
  }

  bool push_number(std::int64_t lane, std::optional<std::int64_t> index, PyObject* row) const {
    if (!takes_numbers_ || !is_number(row)) return false;
    alignas(16) std::array<std::byte, sizeof(std::complex<double>)> element{};
    if (PyArray_Pack(as_descr(dtype_), element.data(), row) < 0) throw nb::python_error();
    return stream_.try_push(lane, index, element.data());
  }

  static bool is_number(PyObject* value) {
    return PyFloat_Check(value) || PyLong_Check(value) || PyComplex_Check(value) ||
           PyArray_IsScalar(value, Number) || PyArray_IsScalar(value, Bool);
  }

  ArrayStream& stream_;
  const RowLayout& layout_;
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
      // Such as the counter of a JAX loop.
      const auto* const array = std::get_if<Indices>(&index);
      if (array != nullptr && array->shape.empty()) index = std::int64_t{*array->data};
      index_.emplace_back(selection.names[i], std::move(index));
    }
  }

  const NamedIndex& index() const { return index_; }

 private:
  // Here, only what is out of range is an `IndexError`.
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
    StreamMembers members;
    for (const auto& [name, array, write_empty_chunks] : arrays) {
      members.emplace(name.text, StreamMember{array, {.write_empty_chunks = write_empty_chunks}});
    }
    state_ = without_gil(
        [&] { return std::make_unique<StreamWriter::State>(std::move(members), options); });
    for (const auto& [name, member] : state_->members()) {
      if (!member.stream || member.stream->layout().row_bytes() > kMostBytesUnderGil) continue;
      numbers_[nb::cast(Name{name})] = quick_.size();
      quick_.emplace_back(member);
    }
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    without_gil([&] { state_.reset(); });
  }

  StreamWriter::State& state() const { return *state_; }

  bool try_push(PyObject* const* arguments, PyObject* keywords) const {
    if (state_->is_inherited() || !PyUnicode_CheckExact(arguments[0])) return false;
    PyObject* const number = PyDict_GetItemWithError(numbers_.ptr(), arguments[0]);
    return number != nullptr &&
           quick_[PyLong_AsSize_t(number)].push(arguments[1], keywords, arguments + 2);
  }

  // `Method` is `push` or `write`.
  template <auto Method>
  void store(const Name& name, nb::handle given, const nb::dict& keywords) const {
    const Keywords index(keywords);
    const Array& array = state_->member(name.text).array;
    const Values values(for_numpy(given), array, array.dtype(), {});
    without_gil([&] { (state().*Method)(name.text, values.view(), index.index()); });
  }

 private:
  std::unique_ptr<StreamWriter::State> state_;
  // By name, the place in `quick_`.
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
    // Through nanobind, which translates what it throws.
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

void raise_failures(const StreamError& error) {
  nb::list failures;
  for (const StreamFailure& failure : error.failures()) {
    const auto raise_cause = [cause = failure.cause] { std::rethrow_exception(cause); };
    failures.append(nb::make_tuple(nb::cpp_function(raise_cause), Name{failure.message},
                                   Name{failure.array}, failure.lane, failure.first_row,
                                   failure.end_row));
  }
  const nb::object exception =
      nb::module_::import_("blazarr._stream").attr("_from_failures")(failures);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void translate_stream_error(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StreamError& error) {
    try {
      raise_failures(error);
    } catch (nb::python_error& failure) {
      failure.restore();
    }
  }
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
  using State = StreamWriter::State;
  nb::register_exception_translator(translate_stream_error);
  nb::class_<Writer> writer(module, "StreamWriter");
  writer
      .def("__init__", construct, arg("arrays"), arg("along").none(), arg("buffer_rows").none(),
           arg("threads").none(), arg("memory").none(), arg("grow"), arg("resume"),
           arg("durable").none(), arg("buffer_device").none())
      .def("_push", &Writer::store<&State::push>, arg(), arg().none(), arg())
      .def("_write", &Writer::store<&State::write>, arg(), arg().none(), arg())
      .def("_flush", [](const Writer& self,
                        bool full_only) { without_gil([&] { self.state().flush(full_only); }); })
      .def("_wait", [](const Writer& self) { without_gil([&] { self.state().wait(); }); })
      .def("_close", [](const Writer& self) { without_gil([&] { self.state().close(); }); })
      .def("_committed", [](const Writer& self, const Name& name, const nb::dict& keywords) {
        return self.state().committed(name.text, Keywords(keywords).index());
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
