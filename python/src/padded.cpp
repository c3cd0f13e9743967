// `_core.PaddedReader`. Trees, logging and Python's pads are in `blazarr._padded.reader`.
#include "module.h"
#include "numpy_api.h"
#include "numpy_memory.h"

namespace blazarr::python {
namespace {

std::string name_of(nb::handle name) { return nb::cast<Name>(name).text; }

// Takes a list of `(name, shape, dtype)`.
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

// Calls a method of a `blazarr._padded.loader.Loader`, which returns an item's fields, or else a
// string that says why it failed. The caller holds the GIL.
nb::object call_loader(nb::handle weak_loader, const char* method, std::int64_t index) {
  const nb::object loader = weak_loader();
  if (loader.is_none()) throw CancelledError("the reader is gone");
  nb::object result = loader.attr(method)(index);
  if (nb::isinstance<nb::str>(result)) throw Error(name_of(result));
  return result;
}

DataType loaded_type(nb::handle array, std::int64_t index, const Structure& field) {
  try {
    return from_numpy(array.attr("dtype"));
  } catch (const Error& error) {
    binding::throw_misfit(index, field.name, "has another type: " + error.cause());
  }
}

binding::ItemLoader item_loader(nb::handle loader) {
  // The reference is weak, since the garbage collector could not see a cycle through it.
  const std::shared_ptr weak = share(nb::weakref(loader));
  const auto probe = [weak](std::int64_t index) {
    const InPython in_python;
    return structures_of(call_loader(weak.get(), "probe", index));
  };
  const auto load = [weak](std::int64_t index, std::span<const Structure> fields,
                           binding::ItemLoader::Place place) {
    const InPython in_python;
    const nb::object arrays = call_loader(weak.get(), "load", index);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const nb::object array = arrays[nb::cast(Name{fields[i].name})];
      const View view = place(i, loaded_type(array, index, fields[i]), shape_of(array));
      if (PyArray_CopyInto(as_array(array_over(view)), as_array(array)) < 0) {
        throw nb::python_error();
      }
    }
  };
  return {.count = static_cast<std::int64_t>(nb::len(loader)), .probe = probe, .load = load};
}

PaddedInput input_of(nb::handle where) {
  if (nb::isinstance<Array>(where)) return nb::cast<Array>(where);
  if (nb::isinstance<Group>(where)) return nb::cast<Group>(where);
  if (nb::isinstance<nb::str>(where)) return std::filesystem::path(name_of(where));
  return nb::cast<Location>(where);
}

// `items` is a loader, or a list of `(where, raise_missing)`.
binding::Items items_of(nb::handle items) {
  if (!nb::isinstance<nb::list>(items)) return item_loader(items);
  std::vector<PaddedInput> inputs;
  for (const nb::handle item : items) {
    inputs.push_back(input_of(item[0]));
    inputs.back().missing = to_missing(nb::cast<bool>(item[1]));
  }
  return inputs;
}

// `choose_pads` takes the fields, once their types are known. It gives `(mode, element)` for each,
// and the device that is to get the data.
PaddedReader make_reader(nb::handle items, const std::vector<Name>& fields, int prefetch,
                         nb::handle structures, std::vector<std::int64_t> known_failures,
                         nb::handle choose_pads) {
  PaddedOptions options = {.prefetch = prefetch, .known_failures = std::move(known_failures)};
  for (const Name& field : fields) options.fields.push_back(field.text);
  if (!structures.is_none()) {
    auto& known = options.structures.emplace();
    for (const nb::handle item : structures) known.push_back(structures_of(item));
  }
  binding::Items given = items_of(items);
  const binding::ProbedItems probed =
      without_gil([&] { return binding::probe_items(std::move(given), options); });
  const nb::object chosen = choose_pads(to_list(probed.fields));
  const nb::object pads = chosen[0];
  options.device = nb::cast<int>(chosen[1]);
  for (std::size_t i = 0; i < probed.fields.size(); ++i) {
    const nb::object pad = pads[i];
    options.field_pads[probed.fields[i].name] = {
        .mode = static_cast<Pad::Mode>(nb::cast<std::uint8_t>(pad[0])),
        .element = std::string(view_of(nb::cast<nb::bytes>(pad[1])))};
  }
  return probed.make_reader(options);
}

// Data on a GPU is copied into an array that `target` makes.
nb::object data_of(const PaddedField& field, nb::handle target) {
  const View& view = field.data;
  if (view.device == kHost) return array_over(view, field.owner);
  return copy_to_target({view.data, view.dtype, view.shape, {}, view.device}, target);
}

// Returns each field's data, each field's padding, and `(error, seconds)` for each item.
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
    ends.append(nb::make_tuple(exception_of(outcome.failure), outcome.seconds));
  }
  return nb::make_tuple(data, paddings, ends);
}

// Without an index, it gives the filler.
nb::tuple read_item(const PaddedReader& reader, std::optional<std::int64_t> index,
                    nb::handle target) {
  const PaddedItem item =
      without_gil([&] { return index ? reader.read(*index) : reader.read_filler(); });
  return to_python(item.fields, {&item.outcome, 1}, false, target);
}

nb::tuple read_items(const PaddedReader& reader, const std::vector<std::int64_t>& indices,
                     nb::handle target) {
  const PaddedBatch batch = without_gil([&] { return reader.read_batch(indices); });
  return to_python(batch.fields, batch.outcomes, true, target);
}

nb::dict failures_of(const PaddedReader& reader) {
  nb::dict errors;
  for (const auto& [index, failure] : reader.failures())
    errors[nb::int_(index)] = exception_of(failure);
  return errors;
}

}  // namespace

void bind_padded(nb::module_& module) {
  using nb::arg;
  nb::class_<PaddedReader>(module, "PaddedReader")
      .def("total_nbytes", &PaddedReader::total_nbytes)
      .def("read", &read_item, arg().none(), arg().none())
      .def("read_batch", &read_items, arg(), arg().none())
      .def("failures", &failures_of)
      .def("reset_failures", &PaddedReader::reset_failures);
  module.def("padded_reader", make_reader, arg(), arg(), arg(), arg().none(), arg(), arg());
  at_exit([] { without_gil(binding::finish_prefetching); });
}

}  // namespace blazarr::python
