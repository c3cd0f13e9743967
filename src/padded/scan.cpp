#include "padded/scan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/text.h"
#include "runtime/background.h"
#include "runtime/settings.h"

namespace blazarr {
namespace {

// Probes mostly wait for a disk or a network.
constexpr int kProbesPerThread = 4;

// Each item's fields. The list is empty for an item whose fields are not known.
using Items = std::vector<std::vector<Structure>>;

Items probe_all(const ItemSource& source, const PaddedOptions& options, Failures& failures) {
  Items items(source.count);
  std::vector<std::exception_ptr> failed(items.size());
  const bool single_threaded = source.runs_user_code && options.prefetch == 0;
  for_each_item(source.count, single_threaded ? 0 : kProbesPerThread * setting::threads() - 1,
                run_on_new_thread, [&](std::int64_t i) {
                  if (!failures.contains(i))
                    failed[i] = failure_of([&] { items[i] = source.probe(i); });
                });
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (failed[i]) failures.emplace(i, failed[i]);
  }
  return items;
}

// The fields that at least half of the items have, so that one item's stray or lost array does not
// decide for all the others.
std::vector<std::string> common_names(const Items& items) {
  std::vector<std::string> names;
  std::map<std::string_view, std::size_t> counts;
  std::size_t known = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].empty()) continue;
    if (++known > 1 && items[i][0].name.empty() != names[0].empty()) {
      throw MisfitError(i, "",
                        names[0].empty() ? "is a group among arrays" : "is an array among groups");
    }
    for (const Structure& field : items[i]) {
      if (++counts[field.name] == 1) names.push_back(field.name);
    }
  }
  std::erase_if(names, [&](const std::string& name) { return 2 * counts[name] < known; });
  if (known > 0 && names.empty()) throw ArgumentError("the items have no fields in common");
  return names;
}

void add_item(ItemScan& scan, std::int64_t index, const std::vector<Structure>& item) {
  for (std::size_t i = 0; i < item.size(); ++i) {
    const Structure& own = item[i];
    const auto bytes = checked_product(own.shape, static_cast<std::int64_t>(own.dtype.size()));
    if (own.shape.size() > kMaxRank || !bytes ||
        std::ranges::any_of(own.shape, [](std::int64_t n) { return n < 0 || n > INT32_MAX; })) {
      throw MisfitError(index, own.name,
                        "cannot be padded: its shape is " + format_shape(own.shape));
    }
    if (own.dtype.has_variable_size()) {
      throw MisfitError(index, own.name, "cannot be padded: its elements vary in size");
    }
    if (i == scan.fields.size()) {
      scan.fields.push_back({own.name, own.shape, own.dtype.with_byte_order(std::endian::native)});
    }
    Structure& field = scan.fields[i];
    check_agreement(index, field, own.dtype, own.shape);
    std::ranges::transform(field.shape, own.shape, field.shape.begin(), std::ranges::max);
    scan.total_bytes = saturating_add(scan.total_bytes, *bytes);
  }
}

// Keeps only the named fields, in that order. Returns a name that the item lacks, if there is one.
const std::string* keep_only(std::vector<Structure>& item, const std::vector<std::string>& names) {
  std::vector<Structure> kept;
  for (const std::string& name : names) {
    const auto field = std::ranges::find(item, name, &Structure::name);
    if (field == item.end()) return &name;
    kept.push_back(*field);
  }
  item = std::move(kept);
  return nullptr;
}

[[noreturn]] void throw_nothing_probed(const Failures& failures) {
  if (failures.empty()) throw ArgumentError("no item has a structure");
  try {
    std::rethrow_exception(failures.begin()->second);
  } catch (const Error& error) {
    throw ArgumentError(
        fmt::format("no item can be probed; item {}: {}", failures.begin()->first, error.what()));
  }
}

}  // namespace

ItemScan scan_items(const ItemSource& source, const PaddedOptions& options) {
  if (source.count == 0) throw ArgumentError("there are no items");
  if (options.prefetch < 0) throw ArgumentError("prefetch cannot be negative");
  if (options.structures && std::ssize(*options.structures) != source.count) {
    throw ArgumentError(fmt::format("there are {} structures for {} items",
                                    options.structures->size(), source.count));
  }
  ItemScan scan;
  for (const std::int64_t index : options.known_failures) {
    scan.known_failures[checked_index(index, source.count)] =
        std::make_exception_ptr(Error("the item is among the known failures"));
  }
  Items items =
      options.structures ? *options.structures : probe_all(source, options, scan.known_failures);
  const std::vector names = options.fields.empty() ? common_names(items) : options.fields;
  for (std::int64_t i = 0; i < source.count; ++i) {
    if (items[i].empty()) continue;
    const std::string* const lacking = keep_only(items[i], names);
    if (lacking == nullptr) {
      add_item(scan, i, items[i]);
    } else if (options.structures) {
      throw MisfitError(i, *lacking, "is not in its structure");
    } else {
      scan.known_failures[i] =
          std::make_exception_ptr(NodeNotFoundError("the item has no field '" + *lacking + "'"));
    }
  }
  if (scan.fields.empty()) throw_nothing_probed(scan.known_failures);
  for (const Structure& field : scan.fields) {
    if (checked_product(field.shape, static_cast<std::int64_t>(field.dtype.size()))) continue;
    throw LimitError("the padded shape " + format_shape(field.shape) + " is too large");
  }
  return scan;
}

void check_agreement(std::int64_t index, const Structure& field, const DataType& dtype,
                     const Shape& shape) {
  if (const DataType native = dtype.with_byte_order(std::endian::native); native != field.dtype) {
    throw MisfitError(index, field.name,
                      fmt::format("has type {}, not {}", native.name(), field.dtype.name()));
  }
  if (shape.size() != field.shape.size()) {
    throw MisfitError(index, field.name,
                      fmt::format("has rank {}, not {}", shape.size(), field.shape.size()));
  }
}

std::int64_t checked_index(std::int64_t index, std::int64_t count) {
  if (index < -count || index >= count) {
    throw IndexError(fmt::format("index {} is out of range for {} items", index, count));
  }
  return index < 0 ? index + count : index;
}

}  // namespace blazarr
