// Items that are Zarr arrays or groups.
#include "blazarr/batch.h"
#include "node/array_state.h"
#include "padded/item_source.h"

namespace blazarr {
namespace {

Node open_input(const PaddedInput& input) {
  return std::visit(
      []<class Where>(const Where& where) -> Node {
        if constexpr (std::is_same_v<Where, Array> || std::is_same_v<Where, Group>) {
          return where;
        } else {
          return open(Location(where));
        }
      },
      input.where);
}

Array field_of(const Node& item, std::int64_t index, const std::string& name) {
  const Array* const array = std::get_if<Array>(&item);
  if (array == nullptr && name.empty()) throw MisfitError(index, "", "is a group, not an array");
  if (array != nullptr && !name.empty()) throw MisfitError(index, "", "is an array, not a group");
  return array != nullptr ? *array : std::get<Group>(item).open_array(name);
}

Structure structure_of(std::string name, const Array& array) {
  return {.name = std::move(name), .shape = array.shape(), .dtype = array.dtype()};
}

std::vector<Structure> arrays_in(const Group& group) {
  std::vector<Structure> arrays;
  for (const Member& member : group.members()) {
    if (member.kind != NodeKind::kArray) continue;
    if (!member.node) std::rethrow_exception(member.error);
    arrays.push_back(structure_of(member.name, std::get<Array>(*member.node)));
  }
  if (arrays.empty()) {
    throw NodeNotFoundError("the group has no arrays", group.store()->name(), group.path());
  }
  return arrays;
}

// An open handle knows the shape that its array had, which may not be what there is to load.
void reload_shape(const Array& array) {
  try {
    state_of(array).reload();
  } catch (const NodeNotFoundError&) {
    // The array may exist only in consolidated metadata.
    state_of(array).stored()->freshness().check();
  }
}

using Inputs = std::shared_ptr<const std::vector<PaddedInput>>;

std::vector<Structure> probe_input(const Inputs& inputs, const std::vector<std::string>& fields,
                                   std::int64_t index) {
  const Node item = open_input((*inputs)[index]);
  if (fields.empty()) {
    const Array* const array = std::get_if<Array>(&item);
    return array != nullptr ? std::vector{structure_of("", *array)}
                            : arrays_in(std::get<Group>(item));
  }
  std::vector<Structure> found;
  found.reserve(fields.size());
  for (const std::string& name : fields) {
    found.push_back(structure_of(name, field_of(item, index, name)));
  }
  return found;
}

void load_input(const Inputs& inputs, std::int64_t index, std::span<const Structure> fields,
                ItemSource::Place place) {
  const PaddedInput& input = (*inputs)[index];
  const Node item = open_input(input);
  if (const auto* handle = std::get_if<Array>(&input.where)) reload_shape(*handle);
  std::vector<BatchRead> reads;
  for (const Structure& field : fields) {
    const Array array = field_of(item, index, field.name);
    reads.push_back({.array = array,
                     .out = place(reads.size(), array.dtype(), array.shape()),
                     .missing = input.missing});
  }
  read_batch(reads);
}

}  // namespace

ItemSource zarr_source(std::vector<PaddedInput> items, std::vector<std::string> fields) {
  const Inputs inputs = std::make_shared<std::vector<PaddedInput>>(std::move(items));
  return {.count = std::ssize(*inputs),
          .probe = std::bind_front(probe_input, inputs, std::move(fields)),
          .load = std::bind_front(load_input, inputs)};
}

}  // namespace blazarr
