#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "blazarr/text.h"
#include "location.h"
#include "measurements.h"
#include "output.h"
#include "value_parsers.h"

namespace blazarr::cli {
namespace {

constexpr std::int64_t kPoints = 1000;
constexpr std::array kCodecs = {"zstd:1", "zstd:9", "blosc:lz4:5", "blosc:zstd:3", "gzip:5"};

// A chunk below the minimum costs more to find than to decode. A chunk above the maximum does not
// fit the CPU's caches, and only one thread can work on it.
constexpr std::uint64_t kMinChunkBytesForPoints = 16 << 10;
constexpr std::uint64_t kMinChunkBytes = 128 << 10;
constexpr std::uint64_t kMaxChunkBytes = 2 << 20;
constexpr std::uint64_t kShardBytes = 64 << 20;
constexpr std::int64_t kMaxFiles = 1000;

struct Access {
  std::string name;
  // The axes that the read takes whole. For points, there are none.
  std::vector<bool> free;
  bool is_points = false;
};

// The access gets a name such as "[i, :, :]".
Access slice_access(std::vector<bool> free) {
  std::vector<std::string_view> indices;
  indices.reserve(free.size());
  for (const bool is_free : free) indices.emplace_back(is_free ? ":" : "i");
  return {.name = fmt::format("[{}]", fmt::join(indices, ", ")), .free = std::move(free)};
}

std::vector<Access> accesses_for(std::size_t rank) {
  std::vector<Access> accesses = {{.name = "whole", .free = std::vector(rank, true)}};
  // First comes a slice at one index of each axis, and then a line along each axis. With two axes,
  // the lines would repeat the slices.
  for (const bool is_line : {false, true}) {
    for (std::size_t axis = 0; rank > (is_line ? 2 : 1) && axis < rank; ++axis) {
      std::vector<bool> free(rank, !is_line);
      free[axis] = is_line;
      accesses.push_back(slice_access(std::move(free)));
    }
  }
  accesses.push_back({counted(kPoints, "point"), std::vector(rank, false), true});
  return accesses;
}

// Returns the command that copies the array into chunks that suit the access. It asks for shards
// only if there would be too many files without them.
std::string copy_command(const CommonArguments& common, const Array& array, const Access& access) {
  const Shape shape = array.shape();
  const auto elements = [&](std::uint64_t bytes) {
    return static_cast<std::int64_t>(bytes / array.dtype().size());
  };
  const std::vector<bool> all(shape.size(), true);
  Shape chunks(shape.size(), 1);
  grow_evenly(chunks, shape, access.free, elements(kMaxChunkBytes));
  grow_evenly(chunks, shape, all,
              elements(access.is_points ? kMinChunkBytesForPoints : kMinChunkBytes));
  const std::string command =
      fmt::format("blazarr copy {} NEW.zarr --chunks {}",
                  shell_word(shown_name(common, *array.store())), fmt::join(chunks, ","));

  const Shape counts = count_cells(shape, chunks);
  if (product(counts) <= kMaxFiles) {
    return command + (grid_of(array).is_sharded ? " --shards none" : "");
  }
  Shape shards(shape.size(), 1);
  const std::int64_t chunks_per_shard = elements(kShardBytes) / product(chunks);
  grow_evenly(shards, counts, access.free, chunks_per_shard);
  grow_evenly(shards, counts, all, chunks_per_shard);
  std::ranges::transform(shards, chunks, shards.begin(), std::multiplies());
  return fmt::format("{} --shards {}{}", command, fmt::join(shards, ","),
                     array.zarr_format() == 2 ? " --zarr-format 3" : "");
}

// Each row is printed as soon as it is measured, which shows the progress.
class Report {
 public:
  Report(const CommonArguments& common, const Array& array)
      : common_(common),
        array_(array),
        measurements_(array),
        accesses_(accesses_for(array.shape().size())) {
    for (const Access& access : accesses_) width_ = std::max(width_, access.name.size() + 2);
  }

  void run() {
    const Grid grid = grid_of(array_);
    if (!common_.json) {
      print_wrapped(
          "", "  ",
          fmt::format("{} {} in chunks {}; {}", array_.dtype().name(), format_shape(array_.shape()),
                      format_shape(grid.chunks), describe_codecs(array_)));
    }
    const Json reads = time_reads();
    // The size of a string is not known here, so neither is a ratio or a rate.
    const Json codecs = array_.dtype().has_variable_size() ? Json::array() : measure_codecs();
    if (common_.json) return print_json(Json::object({{"reads", reads}, {"codecs", codecs}}));
    print_line();
    for (const Access& access : accesses_) {
      print_line(fmt::format("# For {}", access.name));
      print_line(copy_command(common_, array_, access));
    }
  }

 private:
  void line(std::string_view text = {}) const {
    if (common_.json) return;
    print_line(text);
    finish_output();
  }

  void row(std::string_view name, std::string_view first, std::string_view second,
           std::string_view third) const {
    line(fmt::format("{:<{}}{:>12}{:>15}{:>20}", name, width_, first, second, third));
  }

  Json time_reads() {
    line();
    row("read", "time", "rate", "decoded/returned");
    Json::Array reads;
    bool any_estimate = false;
    for (const Access& access : accesses_) {
      const ReadMeasurement result = access.is_points ? measurements_.time_points(kPoints)
                                                      : measurements_.time_slice(access.free);
      any_estimate |= result.is_estimate;
      row(access.name, (result.is_estimate ? "~" : "") + format_seconds(result.seconds),
          format_rate(result.bytes / result.seconds),
          format_count(std::llround(result.amplification)));
      reads.push_back(Json::object({{"access", access.name},
                                    {"seconds", result.seconds},
                                    {"estimated", result.is_estimate},
                                    {"bytes", std::llround(result.bytes)},
                                    {"decoded_per_returned", result.amplification},
                                    {"command", copy_command(common_, array_, access)}}));
    }
    if (any_estimate) line("~ scaled up from a part of the read");
    return Json::array(std::move(reads));
  }

  Json measure_codecs() {
    line();
    row("--compressors", "ratio", "write", "read");
    Json::Array codecs;
    for (const std::string_view name : kCodecs) {
      const CodecMeasurement result = measurements_.measure_codecs(name);
      row(name, fmt::format("{:.2f}", result.ratio), format_rate(result.write_rate),
          format_rate(result.read_rate));
      codecs.push_back(Json::object({{"compressors", name},
                                     {"ratio", result.ratio},
                                     {"write_bytes_per_second", result.write_rate},
                                     {"read_bytes_per_second", result.read_rate}}));
    }
    return Json::array(std::move(codecs));
  }

  const CommonArguments& common_;
  Array array_;
  Measurements measurements_;
  std::vector<Access> accesses_;
  std::size_t width_ = 16;
};

}  // namespace

int run(const CommonArguments& common, const BenchArguments& /*arguments*/) {
  const Array array = open_one_array(common);
  if (array.shape().empty() || product(array.shape()) * array.dtype().size() == 0) {
    throw ArgumentError("there is nothing to time in an array of shape " +
                        format_shape(array.shape()));
  }
  Report(common, array).run();
  return kSuccess;
}

}  // namespace blazarr::cli
