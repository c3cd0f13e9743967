// `_core.PaddedReader`. Trees, logging and Python's pads are in `blazarr._padded.reader`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "module.h"
#include "gil.h"
#include "numpy_api.h"
#include "numpy_memory.h"
#include "padded/reader.h"
#include "store_handle.h"
#include "text.h"

namespace blazarr::python {
namespace {

std::string name_of(nb::handle name) { return nb::cast<Name>(name).text; }

// From a list of `(name, shape, dtype)`.
std::vector<Structure> structures_of(nb::handle fields) {
  std::vector<Structure> structures;
  for (const nb::handle field : fields) {
    structures.push_back({name_of(field[0]), nb::cast<Shape>(field[1]), from_numpy(field[2])});
  }
  return structures;
}

nb::list to_list(std::span<const Structure> structures) {
  nb::list fields;
  for (const Structure& field : structures) {
    fields.append(nb::make_tuple(Name{field.name}, field.shape, to_numpy(field.dtype)));
  }
  return fields;
}

// It does not keep the memory alive.
nb::object array_over(const View& view) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, as_descr(to_numpy(view.dtype).release()),
                                      static_cast<int>(view.shape.size()), view.shape.data(),
                                      view.strides.empty() ? nullptr : view.strides.data(),
                                      view.data, NPY_ARRAY_WRITEABLE, nullptr));
}

// Calls a `blazarr._padded.loader.Loader`, whose methods return the fields, or else why they
// failed. The reference is weak, since the garbage collector could not see a cycle through it.
class LoaderSource final : public ItemSource {
 public:
  explicit LoaderSource(nb::handle loader)
      : count_(static_cast<std::int64_t>(nb::len(loader))),
        loader_(nb::weakref(loader).release()) {}
  LoaderSource(const LoaderSource&) = delete;
  LoaderSource& operator=(const LoaderSource&) = delete;

  ~LoaderSource() override {
    try {
      const InterpreterPass pass;
      const nb::gil_scoped_acquire gil;
      loader_.dec_ref();
    } catch (const CancelledError&) {  // NOLINT(bugprone-empty-catch): Python is shutting down
    }
  }

  std::int64_t count() const override { return count_; }
  bool is_foreign() const override { return true; }

  std::vector<Structure> probe(std::int64_t index) const override {
    std::vector<Structure> found;
    call("probe", index, [&](nb::handle fields) { found = structures_of(fields); });
    return found;
  }

  void load(std::int64_t index, std::span<const Structure> fields, Place place) const override {
    call("load", index, [&](nb::handle arrays) {
      for (std::size_t i = 0; i < fields.size(); ++i) {
        const nb::object array = arrays[nb::cast(Name{fields[i].name})];
        const View view = place(i, type_of(array, index, fields[i]), shape_of(array));
        if (PyArray_CopyInto(as_array(array_over(view)), as_array(array)) < 0) {
          throw nb::python_error();
        }
      }
    });
  }

 private:
  static DataType type_of(nb::handle array, std::int64_t index, const Structure& field) {
    try {
      return from_numpy(array.attr("dtype"));
    } catch (const Error& error) {
      throw MisfitError(index, field.name, "has another type: " + error.cause());
    }
  }

  void call(const char* method, std::int64_t index, FunctionRef<void(nb::handle)> use) const {
    const InterpreterPass pass;
    const nb::gil_scoped_acquire gil;
    const nb::object loader = loader_();
    if (loader.is_none()) throw CancelledError("the reader is gone");
    const nb::object result = loader.attr(method)(index);
    if (nb::isinstance<nb::str>(result)) throw Error(name_of(result));
    use(result);
  }

  std::int64_t count_;
  nb::handle loader_;
};

PaddedInput input_of(nb::handle where) {
  if (nb::isinstance<Array>(where)) return nb::cast<Array>(where);
  if (nb::isinstance<Group>(where)) return nb::cast<Group>(where);
  if (nb::isinstance<nb::str>(where)) return std::filesystem::path(name_of(where));
  return Location(nb::cast<const StoreHandle&>(where[0]).store, name_of(where[1]));
}

// `items` is a loader, or a list of `(where, raise_missing)`.
std::shared_ptr<const ItemSource> source_of(nb::handle items, std::vector<std::string> fields) {
  if (!nb::isinstance<nb::list>(items)) return std::make_shared<LoaderSource>(items);
  std::vector<PaddedInput> inputs;
  for (const nb::handle item : items) {
    inputs.push_back(input_of(item[0]));
    inputs.back().missing = nb::cast<bool>(item[1]) ? Missing::kRaise : Missing::kFill;
  }
  return zarr_source(std::move(inputs), std::move(fields));
}

// `choose_pads` takes the fields, once their types are known. It gives `(mode, element)` for each,
// and the device that is to get the data.
PaddedReader make_reader(nb::handle items, const std::vector<Name>& fields, int prefetch,
                         nb::handle structures, std::vector<std::int64_t> known_failures,
                         nb::handle choose_pads) {
  PaddedOptions options = {.prefetch = prefetch, .known_failures = std::move(known_failures)};
  for (const Name& field : fields) options.fields.push_back(field.text);
  if (!structures.is_none()) {
    auto& given = options.structures.emplace();
    for (const nb::handle item : structures) given.push_back(structures_of(item));
  }
  const std::shared_ptr source = source_of(items, options.fields);
  Survey survey = without_gil([&] { return take_survey(*source, options); });
  const nb::object chosen = choose_pads(to_list(survey.fields));
  const nb::object pads = chosen[0];
  options.device = nb::cast<int>(chosen[1]);
  for (std::size_t i = 0; i < survey.fields.size(); ++i) {
    const nb::object pad = pads[i];
    options.field_pads[survey.fields[i].name] = {
        .mode = static_cast<Pad::Mode>(nb::cast<std::uint8_t>(pad[0])),
        .element = std::string(view_of(nb::cast<nb::bytes>(pad[1])))};
  }
  return make_padded_reader(source, std::move(survey), options);
}

// None, or a function that raises the failure.
nb::object raiser_of(const std::exception_ptr& failure) {
  if (!failure) return nb::none();
  return nb::cpp_function([failure] { std::rethrow_exception(failure); });
}

// `target` makes the arrays that get what is on a device.
nb::object data_of(const PaddedField& field, nb::handle target) {
  using Owner = std::shared_ptr<void>;
  const View& view = field.data;
  if (view.device != kHost)
    return copy_to_target({view.data, view.dtype, view.shape, {}, view.device}, target);
  nb::object array = array_over(view);
  nb::capsule owner(new Owner(field.owner),
                    [](void* owned) noexcept { delete static_cast<Owner*>(owned); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

// Each field's data, each field's padding, and `(raiser, seconds)` for each item.
nb::tuple to_python(std::span<const PaddedField> fields, std::span<const PaddedOutcome> outcomes,
                    bool stacked, nb::handle target) {
  nb::list data;
  nb::list paddings;
  for (const PaddedField& field : fields) {
    data.append(data_of(field, target));
    const std::int64_t rank = std::ssize(field.data.shape);
    const nb::object padding =
        new_array(stacked ? Shape{std::ssize(outcomes), rank - 1} : Shape{rank},
                  DataType::of<std::int32_t>());
    std::ranges::copy(field.padding, static_cast<std::int32_t*>(PyArray_DATA(as_array(padding))));
    paddings.append(padding);
  }
  nb::list ends;
  for (const PaddedOutcome& outcome : outcomes) {
    ends.append(nb::make_tuple(raiser_of(outcome.failure), outcome.seconds));
  }
  return nb::make_tuple(data, paddings, ends);
}

nb::tuple to_python(const PaddedItem& item, nb::handle target) {
  return to_python(item.fields, {&item.outcome, 1}, false, target);
}

}  // namespace

void bind_padded(nb::module_& module) {
  using nb::arg;
  using Reader = PaddedReader;
  nb::class_<Reader>(module, "PaddedReader")
      .def("total_nbytes", &Reader::total_nbytes)
      .def(
          "read",
          [](const Reader& reader, std::int64_t index, nb::handle target) {
            return to_python(without_gil([&] { return reader.read(index); }), target);
          },
          arg(), arg().none())
      .def(
          "read_batch",
          [](const Reader& reader, const std::vector<std::int64_t>& indices, nb::handle target) {
            const PaddedBatch batch = without_gil([&] { return reader.read_batch(indices); });
            return to_python(batch.fields, batch.outcomes, true, target);
          },
          arg(), arg().none())
      .def(
          "read_filler",
          [](const Reader& reader, nb::handle target) {
            return to_python(without_gil([&] { return reader.read_filler(); }), target);
          },
          arg().none())
      .def("failures",
           [](const Reader& reader) {
             nb::dict raisers;
             for (const auto& [index, failure] : reader.failures()) {
               raisers[nb::int_(index)] = raiser_of(failure);
             }
             return raisers;
           })
      .def("reset_failures", &Reader::reset_failures);
  module.def("padded_reader", make_reader, arg(), arg(), arg(), arg().none(), arg(), arg());
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { without_gil(finish_prefetching); }));
}

}  // namespace blazarr::python
