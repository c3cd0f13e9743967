#include "tools/pyramid/geometry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/text.h"
#include "format/ome.h"
#include "tools/copy/target_metadata.h"

namespace blazarr {
namespace {

constexpr int kMaxLevels = 64;
// 512×512 or 64×64×64, which viewers fetch quickly.
constexpr std::int64_t kChunkElements = 1 << 18;
constexpr std::uint64_t kAutoShardBytes = 16 * kMiB;

bool is_spatial(const ImageAxis& axis) { return axis.type == kSpaceAxis; }

std::string listed(const std::vector<ImageAxis>& axes) {
  std::vector<std::string_view> names(axes.size());
  std::ranges::transform(axes, names.begin(), &ImageAxis::name);
  return fmt::to_string(fmt::join(names, ", "));
}

std::vector<ImageAxis> axes_of_letters(std::string_view letters, std::size_t rank) {
  if (letters.size() != rank) {
    throw ArgumentError(fmt::format("axes: '{}' names {} axes, and the source has {}", letters,
                                    letters.size(), rank));
  }
  std::vector<ImageAxis> axes;
  for (const char letter : lower_case(letters)) {
    axes.push_back({{letter}, std::string(usual_axis_type({&letter, 1}))});
    if (axes.back().type.empty())
      throw ArgumentError(fmt::format("axes: '{}' has a letter that is not in 'tczyx'", letters));
  }
  return axes;
}

struct Unit {
  std::string_view name;
  std::string_view short_name;
  // Zero for a unit of time.
  double nanometers = 0;
};

constexpr auto kUnits = std::to_array<Unit>({{"angstrom", "Å", 0.1},
                                             {"nanometer", "nm", 1},
                                             {"micrometer", "um", 1e3},
                                             {"micrometer", "µm", 1e3},  // the micro sign
                                             {"micrometer", "μm", 1e3},  // the Greek letter
                                             {"micrometer", "micron", 1e3},
                                             {"micrometer", "microns", 1e3},
                                             {"millimeter", "mm", 1e6},
                                             {"centimeter", "cm", 1e7},
                                             {"meter", "m", 1e9},
                                             {"kilometer", "km", 1e12},
                                             {"millisecond", "ms"},
                                             {"second", "s"},
                                             {"minute", "min"},
                                             {"hour", "h"}});

// OME-Zarr spells units out.
std::string unit_name(const std::string& unit) {
  const auto* found = std::ranges::find(kUnits, unit, &Unit::short_name);
  return found == kUnits.end() ? unit : std::string(found->name);
}

// The scales in one unit, if those of all the spatial axes are known.
std::vector<double> comparable(const std::vector<double>& scale,
                               const std::vector<ImageAxis>& axes) {
  std::vector<double> sizes = scale;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (!is_spatial(axes[axis])) continue;
    const auto* unit = std::ranges::find(kUnits, axes[axis].unit, &Unit::name);
    if (unit == kUnits.end() || unit->nanometers == 0) return scale;
    sizes[axis] *= unit->nanometers;
  }
  return sizes;
}

// Calls `set(axis, value)` for each value that is given.
template <class T>
void assign(const PerAxis<T>& given, std::string_view option, const std::vector<ImageAxis>& axes,
            const auto& set) {
  const auto& [values, names] = given;
  if (!names.empty() && names.size() != values.size())
    throw ArgumentError(fmt::format("{}: give one value for each name", option));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto axis = std::ranges::find(axes, names[i], &ImageAxis::name);
    if (axis == axes.end()) {
      throw ArgumentError(
          fmt::format("{}: '{}' is not among the axes {}", option, names[i], listed(axes)));
    }
    set(axis - axes.begin(), values[i]);
  }
  if (!names.empty() || values.empty()) return;
  const bool is_for_all = values.size() == axes.size();
  if (!is_for_all && values.size() != 1 &&
      std::ssize(values) != std::ranges::count_if(axes, is_spatial)) {
    throw ArgumentError(fmt::format("{}: {} values do not fit the axes {}, or the spatial ones",
                                    option, values.size(), listed(axes)));
  }
  for (std::size_t axis = 0, next = 0; axis < axes.size(); ++axis) {
    if (is_for_all || is_spatial(axes[axis])) set(axis, values[next++ % values.size()]);
  }
}

void check_rank(std::size_t rank) {
  if (rank < 2 || rank > 5)
    throw ArgumentError(fmt::format("an image has 2 to 5 axes, and the source has {}", rank));
}

// Chosen edges end with the level. Those that were asked for stay, however small the level is.
Shape edges_at(const Shape& shape, const std::optional<Edges>& asked, const Shape& chosen,
               const Shape& unit, const DimensionNames& names) {
  Shape edges = chosen;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    edges[axis] = std::min(edges[axis], ceil_divide(shape[axis], unit[axis]) * unit[axis]);
  return asked && !asked->lengths.empty() ? apply_edges(*asked, names, shape, unit, edges) : edges;
}

class LevelChunks {
 public:
  LevelChunks(const std::vector<ImageAxis>& axes, const Shape& shape, std::size_t item_size,
              const PyramidOptions& options)
      : options_(options), names_(names_of(axes)), ones_(shape.size(), 1) {
    if (options.chunks) check_edges(*options.chunks, "chunks", {&names_, 1});
    if (options.shards) check_edges(*options.shards, "shards", {&names_, 1});
    chunks_ = grow_edges(ones_, axes, shape, kChunkElements);
    const bool has_shards = options.shards && !options.shards->lengths.empty();
    if (has_shards) fit_chunks_to_shards(shape);
    const Shape chunks = edges_at(shape, options.chunks, chunks_, ones_, names_);
    const Shape shards =
        grow_edges(chunks, axes, shape, static_cast<std::int64_t>(kAutoShardBytes / item_size));
    if (has_shards || (!options.shards && options.version != "0.4" && shards != chunks)) {
      shard_chunks_ = shards;
      std::ranges::transform(shards, chunks, shard_chunks_->begin(), std::divides());
    }
  }

  LevelLayout layout(const Shape& shape, const Shape& factors) const {
    LevelLayout level = {shape, factors, edges_at(shape, options_.chunks, chunks_, ones_, names_)};
    if (!shard_chunks_) return level;
    if (options_.shards) level.chunks = first_chunks(shape);
    Shape shards = level.chunks;
    std::ranges::transform(shards, *shard_chunks_, shards.begin(), std::multiplies());
    level.shards = edges_at(shape, options_.shards, shards, level.chunks, names_);
    return level;
  }

 private:
  // Chosen chunks must divide the shards that were asked for, so they do not end with the level.
  Shape first_chunks(const Shape& shape) const {
    const std::optional<Edges>& asked = options_.chunks;
    return asked && !asked->lengths.empty() ? apply_edges(*asked, names_, shape, ones_, chunks_)
                                            : chunks_;
  }

  void fit_chunks_to_shards(const Shape& shape) {
    const Shape shards =
        apply_edges(options_.shards.value_or(Edges()), names_, shape, chunks_, chunks_);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      chunks_[axis] = std::min(chunks_[axis], shape[axis]);
      while (shards[axis] % chunks_[axis] != 0) --chunks_[axis];
    }
  }

  const PyramidOptions& options_;
  DimensionNames names_;
  Shape ones_;
  // What is chosen where the options are silent: a chunk's shape, and a shard's in chunks.
  Shape chunks_;
  std::optional<Shape> shard_chunks_;
};

bool fits_one_chunk(const LevelLayout& level, const std::vector<ImageAxis>& axes) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (is_spatial(axes[axis]) && level.shape[axis] > level.chunks[axis]) return false;
  }
  return true;
}

}  // namespace

DimensionNames names_of(const std::vector<ImageAxis>& axes) {
  DimensionNames names(axes.size());
  std::ranges::transform(axes, names.begin(), &ImageAxis::name);
  return names;
}

Image image_of_array(const std::optional<DimensionNames>& dimensions, std::size_t rank,
                     const PyramidOptions& options) {
  check_rank(rank);
  Image image = {options.version,
                 axes_of_letters(std::string_view("tczyx").substr(5 - rank), rank),
                 {{"0", std::vector<double>(rank, 1), std::vector<double>(rank, 0)}},
                 {}};
  for (std::size_t axis = 0; dimensions && options.axes.empty() && axis < rank; ++axis) {
    const std::optional<std::string>& name = (*dimensions)[axis];
    if (!name) continue;
    const std::string_view type = usual_axis_type(*name);
    const auto is_x = [](const auto& other) { return other == "x" || other == "X"; };
    if (type.empty() && (axis + 2 < rank || std::ranges::any_of(*dimensions, is_x))) {
      throw ArgumentError(fmt::format(
          "the dimension '{}' may be of time, channels or space: give axes, such as 'zyx'", *name));
    }
    image.axes[axis] = {*name, std::string(type.empty() ? kSpaceAxis : type)};
  }
  return image;
}

void apply_options(const PyramidOptions& options, Image& image) {
  if (!options.axes.empty()) {
    std::vector<ImageAxis> axes = axes_of_letters(options.axes, image.axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].type == image.axes[axis].type) axes[axis].unit = image.axes[axis].unit;
    }
    image.axes = std::move(axes);
  }
  assign(options.scale, "scale", image.axes,
         [&](std::size_t axis, double scale) { image.levels.front().scale[axis] = scale; });
  assign(options.units, "units", image.axes, [&](std::size_t axis, const std::string& unit) {
    image.axes[axis].unit = unit_name(unit);
  });
}

void check_image(const Image& image, const Shape& shape) {
  const std::vector<ImageAxis>& axes = image.axes;
  check_rank(shape.size());
  const auto refuse = [&](std::string_view rule) {
    throw ArgumentError(fmt::format("the axes are {}, and {}", listed(axes), rule));
  };
  if (axes.size() != shape.size()) refuse("the array has the shape " + format_shape(shape));
  std::set<std::string_view> names;
  for (const ImageAxis& axis : axes) {
    if (!names.insert(axis.name).second) refuse("no two may have one name");
  }
  const std::int64_t spatial = std::ranges::count_if(axes, is_spatial);
  if (spatial < 2 || spatial > 3) refuse("an image has two or three spatial axes");
  const std::size_t others = axes.size() - spatial;
  if (std::ranges::any_of(std::span(axes).first(others), is_spatial) || others > 2 ||
      (others == 2 && (axes[0].type != kTimeAxis || axes[1].type == kTimeAxis))) {
    refuse("OME-Zarr wants time first, then channels, then space: transpose the source");
  }
  for (const double scale : image.levels.front().scale) {
    if (!(scale > 0) || !std::isfinite(std::ldexp(scale, kMaxLevels)))
      throw ArgumentError(fmt::format("a scale is a positive, finite number, not {}", scale));
  }
  if (product(shape) == 0)
    throw ArgumentError("the source has no elements: its shape is " + format_shape(shape));
}

Shape grow_edges(Shape edges, const std::vector<ImageAxis>& axes, const Shape& shape,
                 std::int64_t most) {
  for (bool grew = true; std::exchange(grew, false);) {
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      if (!is_spatial(axes[axis]) || edges[axis] >= shape[axis] ||
          checked_product(edges).value_or(INT64_MAX) > most / 2) {
        continue;
      }
      edges[axis] *= 2;
      grew = true;
    }
  }
  return edges;
}

std::vector<LevelLayout> add_levels(Image& image, const Shape& shape, std::size_t item_size,
                                    const PyramidOptions& options) {
  const int count = options.levels.value_or(kMaxLevels);
  if (count < 1 || count > kMaxLevels)
    throw ArgumentError(fmt::format("levels must be from 1 to {}, not {}", kMaxLevels, count));
  const std::vector<ImageAxis>& axes = image.axes;
  const LevelChunks chunks(axes, shape, item_size, options);
  std::vector<LevelLayout> layouts = {chunks.layout(shape, Shape(shape.size(), 1))};
  while (std::ssize(layouts) < count && (options.levels || !fits_one_chunk(layouts.back(), axes))) {
    ImageLevel level = image.levels.back();
    level.path = std::to_string(layouts.size());
    const std::vector<double> sizes = comparable(level.scale, axes);
    double finest = INFINITY;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      // A flat image may have a z of any scale, for which the other axes must not wait.
      if (is_spatial(axes[axis]) && shape[axis] > 1) finest = std::min(finest, sizes[axis]);
    }
    Shape halved = layouts.back().shape;
    Shape factors(shape.size(), 1);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (!is_spatial(axes[axis]) || sizes[axis] >= 2 * finest) continue;
      factors[axis] = 2;
      halved[axis] = ceil_divide<std::int64_t>(halved[axis], 2);
      // An element stands at the centre of its box, unless it is the box's first.
      if (options.method != Downsampling::kNearest)
        level.translation[axis] += level.scale[axis] / 2;
      level.scale[axis] *= 2;
    }
    image.levels.push_back(std::move(level));
    layouts.push_back(chunks.layout(halved, factors));
  }
  return layouts;
}

}  // namespace blazarr
