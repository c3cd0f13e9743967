#include "loader/dataset.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/device.h"
#include "kernel/convert.h"
#include "node/array_state.h"
#include "store/contract.h"

namespace blazarr::loader {
namespace {

void require_at_least(std::int64_t least, std::int64_t value, std::string_view name) {
  if (value >= least) return;
  throw ArgumentError(fmt::format("{} must be at least {}, not {}", name, least, value));
}

void check_options(const LoaderOptions& options) {
  require_at_least(1, options.batch_size, "batch_size");
  require_at_least(1, options.world_size, "world_size");
  require_at_least(0, options.rank, "rank");
  require_at_least(0, options.prefetch, "prefetch");
  require_at_least(1, options.samples.value_or(1), "samples");
  for (const std::int64_t length : options.window) require_at_least(1, length, "a window's length");
  for (const std::int64_t step : options.stride) require_at_least(1, step, "a stride");
  if (options.rank >= options.world_size) {
    throw ArgumentError(
        fmt::format("rank {} must be less than world_size {}", options.rank, options.world_size));
  }
  if (options.window.empty() && (options.samples || !options.stride.empty())) {
    throw ArgumentError("stride and samples need a window");
  }
  if (options.samples && !options.stride.empty()) {
    throw ArgumentError("give stride or samples, not both: random windows may lie anywhere");
  }
  if (!options.stride.empty() && options.stride.size() != options.window.size()) {
    throw ArgumentError(
        fmt::format("the stride {} and the window {} differ in their number of axes",
                    format_shape(options.stride), format_shape(options.window)));
  }
  if (options.device != kHost) device::check_device(options.device);
}

DataType in_native_order(const DataType& dtype) {
  return dtype.with_byte_order(std::endian::native);
}

struct OpenField {
  Field field;
  FieldType type;
  Shape lengths;
};

OpenField open_dense(const Array& array, const LoaderField& given, std::size_t rank) {
  const Shape shape = array.shape();
  const DataType dtype = in_native_order(array.dtype());
  if (shape.size() < rank) {
    throw ArgumentError(fmt::format("an array of shape {} has too few axes for samples along {}",
                                    format_shape(shape), rank));
  }
  if (dtype.has_variable_size()) {
    throw UnsupportedError(
        fmt::format("a batch cannot hold {}: store codes or text of a fixed length", dtype.name()));
  }
  const auto split = shape.begin() + static_cast<std::ptrdiff_t>(rank);
  const Shape trailing(split, shape.end());
  return {.field = {.array = array, .missing = given.missing},
          .type = {.name = given.name,
                   .dtype = dtype,
                   .trailing = trailing,
                   .position_bytes = saturating_multiply(product(trailing), dtype.size())},
          .lengths = {shape.begin(), split}};
}

Shape shape_of_matrix(const Json& attributes) {
  // Early versions of AnnData used the second name of each pair.
  const auto attribute = [&](std::string_view name, std::string_view old_name) {
    const Json* found =
        attributes.find(name) != nullptr ? attributes.find(name) : attributes.find(old_name);
    return found != nullptr ? *found : Json();
  };
  const Json encoding = attribute("encoding-type", "h5sparse_format");
  if (encoding != Json("csr_matrix") && encoding != Json("csr")) {
    throw ArgumentError(
        fmt::format("a group must hold a CSR matrix, and the encoding-type of this one is {:.40}",
                    encoding.dump_ascii()));
  }
  const Json listed = attribute("shape", "h5sparse_shape");
  Shape shape;
  for (const Json& length : listed.if_array() != nullptr ? *listed.if_array() : Json::Array()) {
    shape.push_back(length.to_int().value_or(-1));
  }
  if (shape.size() != 2 || std::ranges::min(shape) < 0) {
    throw MetadataError("the attribute shape must be the numbers of rows and columns");
  }
  return shape;
}

OpenField open_sparse(const Group& group, const LoaderField& given, const LoaderOptions& options) {
  const Shape shape = shape_of_matrix(group.attributes());
  if (!options.window.empty())
    throw ArgumentError("a CSR matrix is sampled by rows, and takes no window");
  if (options.device != kHost) throw UnsupportedError("a CSR matrix cannot be loaded to a GPU");
  const Array values = group.open_array("data");
  const Array indices = group.open_array("indices");
  const Array indptr = group.open_array("indptr");
  if (indptr.shape().size() != 1 || indptr.shape()[0] - 1 != shape[0] ||
      values.shape().size() != 1 || indices.shape() != values.shape()) {
    throw MetadataError(
        fmt::format("data {}, indices {} and indptr {} do not make a CSR matrix of {} rows",
                    format_shape(values.shape()), format_shape(indices.shape()),
                    format_shape(indptr.shape()), shape[0]));
  }
  if (!is_integer(indices.dtype()) || !is_integer(indptr.dtype()) ||
      values.dtype().has_variable_size()) {
    throw MetadataError("a CSR matrix needs integers in indices and indptr, and numbers in data");
  }
  const auto wide = DataType::of<std::int64_t>();
  // A sparse matrix does not store zeros, so a chunk that would be all zeros has been lost.
  const bool is_zero =
      values.fill_value().value_or("").find_first_not_of('\0') == std::string::npos;
  const bool is_narrow = indices.dtype().size() <= sizeof(std::int32_t) && shape[1] <= INT32_MAX;
  return {.field = {.array = indptr.astype(wide),
                    .missing = given.missing,
                    .sparse = Field::Sparse{values, indices, shape[0], values.shape()[0],
                                            is_zero ? Missing::kRaise : given.missing}},
          .type = {.name = given.name,
                   .dtype = wide,
                   .trailing = {},
                   .position_bytes = wide.size(),
                   .columns = shape[1],
                   .value_type = in_native_order(values.dtype()),
                   .held_index_type = in_native_order(indices.dtype()),
                   .index_type = is_narrow ? DataType::of<std::int32_t>() : wide},
          .lengths = {shape[0]}};
}

std::string describe(const FieldType& type) {
  const std::string name = type.name.empty() ? "" : fmt::format("'{}' with ", type.name);
  if (type.columns)
    return fmt::format("{}CSR rows of {} {}", name, *type.columns, type.value_type.name());
  return fmt::format("{}{} {} past the sampled axes", name, format_shape(type.trailing),
                     type.dtype.name());
}

void add_field(Dataset& dataset, const LoaderField& given) {
  const Array* array = std::get_if<Array>(&given.source);
  OpenField open = array != nullptr
                       ? open_dense(*array, given, dataset.rank())
                       : open_sparse(std::get<Group>(given.source), given, dataset.options);
  Item& item = dataset.items.back();
  if (item.fields.empty()) item.lengths = open.lengths;
  if (open.lengths != item.lengths) {
    throw ArgumentError(fmt::format("the sampled axes of '{}' are {}, and those of '{}' are {}",
                                    given.name, format_shape(open.lengths), dataset.types[0].name,
                                    format_shape(item.lengths)));
  }
  if (!dataset.options.window.empty() &&
      !std::ranges::equal(dataset.window, item.lengths, std::less_equal())) {
    throw ArgumentError(fmt::format("the window {} does not fit in {}",
                                    format_shape(dataset.window), format_shape(item.lengths)));
  }
  if (dataset.items.size() == 1) dataset.types.push_back(open.type);
  FieldType& common = dataset.types[item.fields.size()];
  if (describe(open.type) != describe(common)) {
    throw ArgumentError(fmt::format("item {} has {}, and the first has {}",
                                    dataset.items.size() - 1, describe(open.type),
                                    describe(common)));
  }
  if (open.type.index_type.size() > common.index_type.size())
    common.index_type = open.type.index_type;
  if (open.type.held_index_type != common.held_index_type)
    common.held_index_type = common.index_type;
  item.fields.push_back(std::move(open.field));
}

void add_item(Dataset& dataset, const LoaderItem& source) {
  if (source.empty()) throw ArgumentError("a loader needs at least one array");
  if (!dataset.items.empty() && source.size() != dataset.types.size()) {
    throw ArgumentError(fmt::format("item {} has {} fields, and the first has {}",
                                    dataset.items.size(), source.size(), dataset.types.size()));
  }
  Item& item = dataset.items.emplace_back();
  for (const LoaderField& field : source) {
    std::visit(
        [&](const auto& node) {
          located(*node.store(), node.path(), [&] { add_field(dataset, field); });
        },
        field.source);
  }
  for (std::size_t axis = 0; axis < dataset.rank(); ++axis) {
    const std::int64_t room = item.lengths[axis] - dataset.window[axis];
    item.corners.push_back(room < 0 ? 0 : room / dataset.stride[axis] + 1);
  }
  const std::optional total = checked_add(dataset.corner_count, product(item.corners));
  if (!total || *total > INT64_MAX / 4) throw LimitError("there are too many samples to count");
  dataset.corner_count = *total;
}

}  // namespace

Dataset::Dataset(const std::vector<LoaderItem>& sources, LoaderOptions given)
    : options(std::move(given)), window(options.window.empty() ? Shape{1} : options.window) {
  check_options(options);
  stride = options.samples ? Shape(rank(), 1) : options.stride.empty() ? window : options.stride;
  if (sources.empty()) throw ArgumentError("a loader needs at least one array");
  for (const LoaderItem& source : sources) {
    checkpoint();
    add_item(*this, source);
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    std::uint64_t entries = 0;
    for (Item& item : items) {
      std::optional<Field::Sparse>& sparse = item.fields[i].sparse;
      if (!sparse) continue;
      sparse->indices = sparse->indices.astype(types[i].held_index_type);
      entries = saturating_add(entries, sparse->count);
    }
    types[i].mean_entries =
        static_cast<std::int64_t>(entries / std::max<std::int64_t>(corner_count, 1));
  }
  sample_count = options.samples.value_or(corner_count);
  if (std::max(sample_count, options.world_size) > INT64_MAX / 4)
    throw LimitError("there are too many samples to count");
}

Shape chunk_of(const Array& array, std::size_t rank) {
  Shape chunk = max_edges(state_of(array).stored()->layout().chunks);
  chunk.resize(rank);
  return chunk;
}

}  // namespace blazarr::loader
