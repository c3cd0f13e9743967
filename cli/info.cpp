#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "array_description.h"
#include "blazarr/archive.h"
#include "blazarr/text.h"
#include "chunk_map.h"
#include "image_description.h"
#include "location.h"
#include "output.h"

namespace blazarr::cli {
namespace {

std::string reason_for(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error.cause();
  }
}

Json fill_value_of(const Array& array) {
  const std::optional<std::string> element = array.fill_value();
  return element ? describe_element(array.dtype(), *element) : Json();
}

// Returns nothing for elements of variable size.
std::optional<std::uint64_t> decoded_bytes(const Array& array) {
  if (array.dtype().has_variable_size()) return {};
  return product(array.shape()) * array.dtype().size();
}

Json describe(const Group& group) {
  return Json::object({{"kind", "group"},
                       {"zarr_format", group.zarr_format()},
                       {"attributes", group.attributes()}});
}

Json describe(const Array& array) {
  const Grid grid = grid_of(array);
  const std::vector<std::string> names = dimensions_of(array);
  return Json::object({{"kind", "array"},
                       {"zarr_format", array.zarr_format()},
                       {"shape", to_json(array.shape())},
                       {"dtype", array.dtype().name()},
                       {"dimension_names", Json::array({names.begin(), names.end()})},
                       {"chunks", to_json(grid.chunks)},
                       {"shards", grid.is_sharded ? to_json(grid.objects) : Json()},
                       {"regular", grid.is_regular},
                       {"codecs", Json::array(codecs_of(array))},
                       {"fill_value", fill_value_of(array)},
                       {"attributes", array.attributes()}});
}

std::string describe_objects(const Grid& grid) {
  return (grid.is_regular ? "" : "up to ") + format_shape(grid.objects);
}

std::string describe_chunks(const Grid& grid) {
  return grid.is_sharded ? format_shape(grid.chunks) : describe_objects(grid);
}

// Leaves out the attribute that is shown as the dimensions, and shows the mask as a number.
Json other_attributes(const Array& array) {
  Json attributes = array.attributes();
  if (!dimensions_of(array).empty() || array.shape().empty()) attributes.erase("_ARRAY_DIMENSIONS");
  Json* fill = attributes.find("_FillValue");
  if (fill == nullptr) return attributes;
  if (array.dtype().kind() == DataType::Kind::kFloat) *fill = cf_fill_value(*fill);
  if (const Json::Array* parts = fill->if_array();
      array.dtype().kind() == DataType::Kind::kComplex && parts != nullptr && parts->size() == 2) {
    *fill = Json::array({cf_fill_value((*parts)[0]), cf_fill_value((*parts)[1])});
  }
  return attributes;
}

void print_attributes(std::string_view indent, const Json& attributes) {
  for (const auto& [name, value] : *attributes.if_object()) {
    print_truncated(fmt::format("{}{} = {}", indent, name, value.dump()));
  }
}

// What an array has stored, which only a listing can tell.
struct Usage {
  ChunkMap map;
  std::uint64_t bytes = 0;
  // The compression ratio of the objects that are stored.
  std::optional<double> ratio = {};
};

std::optional<Usage> usage_of(const Array& array, const Grid& grid) {
  std::optional<ChunkMap> map = map_stored(array, grid.counts);
  if (!map) return {};
  Usage usage = {.map = *std::move(map), .bytes = array.nbytes_stored()};
  if (const auto decoded = decoded_bytes(array);
      decoded && usage.map.stored > 0 && usage.bytes > 0) {
    const double share =
        static_cast<double>(usage.map.stored) / static_cast<double>(product(grid.counts));
    usage.ratio = share * static_cast<double>(*decoded) / static_cast<double>(usage.bytes);
  }
  return usage;
}

void print_array_json(const Array& array, const Grid& grid, const std::optional<Usage>& usage) {
  Json json = describe(array);
  const std::optional<std::uint64_t> decoded = decoded_bytes(array);
  const std::vector<std::string> rows = usage ? usage->map.rows : std::vector<std::string>();
  json.set("nbytes", decoded ? Json(*decoded) : Json());
  json.set("keys", product(grid.counts));
  json.set("keys_stored", usage ? Json(usage->map.stored) : Json());
  json.set("nbytes_stored", usage ? Json(usage->bytes) : Json());
  json.set("ratio", usage && usage->ratio ? Json(*usage->ratio) : Json());
  json.set("map", usage ? Json::array({rows.begin(), rows.end()}) : Json());
  print_json(json);
}

void print_array(const CommonArguments& common, const Array& array) {
  const Grid grid = grid_of(array);
  const std::optional<Usage> usage = usage_of(array, grid);
  if (common.json) return print_array_json(array, grid, usage);

  const std::string indent(14, ' ');
  const auto row = [&](std::string_view label, const std::string& value) {
    print_wrapped(fmt::format("  {:<12}", label), indent, value);
  };
  const std::vector<std::string> names = dimensions_of(array);
  print_wrapped("", "  ",
                fmt::format("{}  array, Zarr format {}", shown_name(common, *array.store()),
                            array.zarr_format()));
  row("shape", format_shape(array.shape()));
  if (!names.empty()) row("dimensions", fmt::to_string(fmt::join(names, ", ")));
  row("type", array.dtype().name());
  row("fill value", fill_value_of(array).dump());
  row("chunks", describe_chunks(grid));
  if (grid.is_sharded) row("shards", describe_objects(grid));
  row("codecs", describe_codecs(array));
  if (const auto decoded = decoded_bytes(array)) row("size", format_size(*decoded));
  if (usage) {
    row("stored",
        fmt::format("{} in {} of {}{}", format_size(usage->bytes), format_count(usage->map.stored),
                    counted(product(grid.counts), grid.noun()),
                    usage->ratio ? fmt::format(", ratio {:.2f}", *usage->ratio) : ""));
    if (product(grid.counts) > 1) usage->map.print(indent, names);
  } else {
    row("stored", "not known, since this store cannot list its keys");
  }
  if (const Json attributes = other_attributes(array); attributes != Json::object()) {
    print_line("  attributes");
    print_attributes("    ", attributes);
  }
}

// Consolidated metadata may be stale, so it is used only where a listing finds nothing.
std::vector<Member> members_of(const Location& location, const Group& group,
                               std::optional<int> depth) {
  if (depth == 0) return {};
  if (depth) --*depth;
  try {
    std::vector<Member> members = group.members(depth);
    if (!members.empty()) return members;
  } catch (const UnsupportedError&) {  // NOLINT(bugprone-empty-catch): it comes again below
  }
  return open_group(location).members(depth);
}

// Attributes are parsed only when they are asked for.
void check_attributes(Member& member) {
  try {
    if (member.node) std::visit([](const auto& node) { node.attributes(); }, *member.node);
  } catch (const MetadataError&) {
    member.node.reset();
    member.error = std::current_exception();
  }
}

class Tree {
 public:
  explicit Tree(const std::vector<Member>& members) {
    for (const Member& member : members) {
      const std::size_t slash = member.name.rfind('/');
      children_[member.name.substr(0, slash == std::string::npos ? 0 : slash)].push_back(&member);
    }
  }

  void print_group(const Group& group, const std::string& path, const std::string& indent) {
    const std::vector<const Member*>& children = children_[path];
    const std::string trunk(glyph("│   ", "|   "));
    print_attributes(indent + (children.empty() ? "    " : trunk), group.attributes());
    for (const Member* child : children) {
      const bool is_last = child == children.back();
      const std::string_view twig = is_last ? glyph("└── ", "`-- ") : glyph("├── ", "|-- ");
      print_member(*child, indent + std::string(twig), indent + (is_last ? "    " : trunk));
    }
  }

 private:
  void print_member(const Member& member, const std::string& twig, const std::string& indent) {
    const std::string name = member.name.substr(member.name.rfind('/') + 1);
    const std::string inside = indent + "    ";
    if (!member.node) {
      return print_wrapped(twig, inside, name + "  unreadable: " + reason_for(member.error));
    }
    if (const Group* group = std::get_if<Group>(&*member.node)) {
      print_wrapped(twig, inside, name + '/');
      return print_group(*group, member.name, indent);
    }
    const Array& array = std::get<Array>(*member.node);
    const Grid grid = grid_of(array);
    const std::vector<std::string> names = dimensions_of(array);
    print_wrapped(
        twig, inside,
        fmt::format("{}  {} {}{}", name, array.dtype().name(), format_shape(array.shape()),
                    names.empty() ? "" : fmt::format("  [{}]", fmt::join(names, ", "))));
    print_wrapped(inside, inside,
                  fmt::format("chunks {}{}; {}", describe_chunks(grid),
                              grid.is_sharded ? " in shards " + describe_objects(grid) : "",
                              describe_codecs(array)));
    print_attributes(inside, other_attributes(array));
  }

  std::map<std::string, std::vector<const Member*>> children_;
};

// A server that cannot list does not tell the branches and tags of version 1.
std::optional<IcechunkRefs> refs_of(const Store& store) {
  try {
    return icechunk_refs(store);
  } catch (const UnsupportedError&) {
    return IcechunkRefs{.snapshot = icechunk_snapshot(store).value_or("")};
  }
}

Json describe_refs(const IcechunkRefs& refs) {
  return Json::object({{"snapshot", refs.snapshot},
                       {"branches", Json::object({refs.branches.begin(), refs.branches.end()})},
                       {"tags", Json::object({refs.tags.begin(), refs.tags.end()})}});
}

void print_refs(const IcechunkRefs& refs) {
  print_wrapped("", "  ", "Icechunk snapshot " + refs.snapshot);
  for (const auto& [name, snapshot] : refs.branches)
    print_wrapped("  ", "    ", fmt::format("branch {}  {}", name, snapshot));
  for (const auto& [name, snapshot] : refs.tags)
    print_wrapped("  ", "    ", fmt::format("tag {}  {}", name, snapshot));
}

void print_group_json(const Group& group, const std::vector<Member>& members) {
  Json::Object described;
  for (const Member& member : members) {
    described.emplace_back(
        member.name,
        member.node ? std::visit([](const auto& node) { return describe(node); }, *member.node)
                    : Json::object({{"kind", member.kind == NodeKind::kArray ? "array" : "group"},
                                    {"error", reason_for(member.error)}}));
  }
  Json json = describe(group);
  if (const auto refs = refs_of(*group.store())) json.set("icechunk", describe_refs(*refs));
  if (const Json image = describe_image(group); !image.is_null()) json.set("image", image);
  json.set("members", Json::object(std::move(described)));
  print_json(json);
}

}  // namespace

int run(const CommonArguments& common, const InfoArguments& arguments) {
  if (arguments.depth.value_or(0) < 0) throw ArgumentError("--depth cannot be negative");
  const Location location = open_source(common);
  const Node node = open(location, {.use_consolidated = false});
  if (const Array* array = std::get_if<Array>(&node)) {
    print_array(common, *array);
    return kSuccess;
  }
  const auto& group = std::get<Group>(node);
  std::vector<Member> members = members_of(location, group, arguments.depth);
  std::ranges::for_each(members, check_attributes);
  if (common.json) {
    print_group_json(group, members);
    return kSuccess;
  }
  print_wrapped("", "  ",
                fmt::format("{}  group, Zarr format {}", shown_name(common, *location.store),
                            group.zarr_format()));
  if (const auto refs = refs_of(*location.store)) print_refs(*refs);
  print_image(describe_image(group));
  Tree(members).print_group(group, "", "");
  return kSuccess;
}

}  // namespace blazarr::cli
