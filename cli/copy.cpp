// The commands `copy` and `pyramid`.
#include <fmt/format.h>
#include <unistd.h>

#include "location.h"
#include "output.h"
#include "value_parsers.h"

namespace blazarr::cli {
namespace {

// Adds the option's name to what `parse` throws.
template <class Parse>
auto parsed(std::string_view option, const OptionalText& text, const Parse& parse) {
  try {
    return parse(text.value_or("keep"));
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("{}: {}", option, error.cause()));
  }
}

CopyOptions options_from(const CommonArguments& common, const CopyArguments& arguments) {
  return {.chunks = parsed("--chunks", arguments.chunks,
                           [](std::string_view text) { return parse_edges(text, "auto"); }),
          .shards = parsed("--shards", arguments.shards,
                           [](std::string_view text) { return parse_edges(text, "none"); }),
          .filters = parsed("--filters", arguments.filters, parse_codecs),
          .compressors = parsed("--compressors", arguments.compressors, parse_codecs),
          .zarr_format = arguments.zarr_format,
          .overwrite = arguments.overwrite,
          .resume = arguments.resume,
          .memory = common.memory ? settings().memory : std::nullopt};
}

PyramidOptions options_from(const CommonArguments& common, const PyramidArguments& arguments) {
  const auto edges = [](std::string_view option, const OptionalText& text) {
    return parsed(option, text == "auto" ? std::nullopt : text,
                  [](std::string_view given) { return parse_edges(given, "none"); });
  };
  const OptionalText& method = arguments.method;
  return {.axes = arguments.axes.value_or(""),
          .scale = parsed("--scale", arguments.scale.value_or(""), parse_numbers),
          .units = parsed("--units", arguments.units.value_or(""), parse_words),
          .levels = arguments.levels,
          .method = method ? std::optional(parse_downsampling(*method)) : std::nullopt,
          .chunks = edges("--chunks", arguments.chunks),
          .shards = edges("--shards", arguments.shards),
          .compressors = parsed("--compressors", arguments.compressors, parse_codecs),
          .version = arguments.version.value_or("0.5"),
          .overwrite = arguments.overwrite,
          .resume = arguments.resume,
          .memory = common.memory ? settings().memory : std::nullopt};
}

template <class Options>
using Make = void (*)(const Location& source, const Location& target, const Options& options);

template <class Options>
void make_with_bar(Make<Options> make, const Location& source, const Location& target,
                   Options options) {
  bool has_begun = false;
  options.progress = [&, draw = progress_bar()](std::uint64_t done, std::uint64_t total) {
    has_begun = true;
    draw(done, total);
  };
  // The target's metadata is made of the options, and checked before the copy begins.
  const auto blame_options = [&](const Error& error) {
    if (!has_begun && !error.store().empty() && error.store() != source.store->name()) {
      throw ArgumentError(error.cause(), error.store(), error.key());
    }
  };
  try {
    make(source, target, options);
    target.store->close();
  } catch (const MetadataError& error) {
    blame_options(error);
    throw;
  } catch (const UnknownCodecError& error) {
    blame_options(error);
    throw;
  } catch (const CancelledError&) {
    if (!has_begun || target.store->holds() != Store::Holds::kAnything) throw;
    throw CancelledError("interrupted: add --resume to continue the copy");
  } catch (const NodeExistsError& error) {
    // Only a node at the target itself "exists". An array above it is "not a group".
    const std::string& cause = error.cause();
    if (options.overwrite || cause.find("exists") == std::string::npos ||
        cause.find("overwrite") != std::string::npos) {
      throw;
    }
    throw NodeExistsError(error.found(), cause + "; --overwrite replaces it", error.store(),
                          error.key());
  }
}

template <class Options>
int make_target(Make<Options> make, const CommonArguments& common, const TargetArguments& arguments,
                const Options& options, std::string_view verb) {
  const Clock::time_point start = Clock::now();
  const Location source = open_source(common);
  const std::vector<std::string>& target_options =
      arguments.target_options.empty() ? common.storage_options : arguments.target_options;
  make_with_bar(make, source, open_location(arguments.target, target_options, /*read_only=*/false),
                options);
  const double seconds = seconds_since(start);
  if (common.json) {
    print_json(Json::object({{"ok", true}, {"seconds", seconds}}));
  } else if (terminal_width(STDOUT_FILENO)) {
    print_line(fmt::format("{} in {}", verb, format_seconds(seconds)));
  }
  return kSuccess;
}

}  // namespace

int run(const CommonArguments& common, const CopyArguments& arguments) {
  return make_target<CopyOptions>(copy, common, arguments, options_from(common, arguments),
                                  "Copied");
}

int run(const CommonArguments& common, const PyramidArguments& arguments) {
  return make_target<PyramidOptions>(pyramid, common, arguments, options_from(common, arguments),
                                     "Made");
}

}  // namespace blazarr::cli
