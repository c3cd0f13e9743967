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

void copy_with_bar(const Location& source, const Location& target, CopyOptions options) {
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
    copy(source, target, options);
    target.store->close();
  } catch (const MetadataError& error) {
    blame_options(error);
    throw;
  } catch (const UnknownCodecError& error) {
    blame_options(error);
    throw;
  } catch (const CancelledError&) {
    if (!has_begun || target.store->name().ends_with(".zip")) throw;
    throw CancelledError("interrupted: add --resume to continue the copy");
  } catch (const NodeExistsError& error) {
    if (options.overwrite) throw;
    const bool says_how = error.cause().find("overwrite") != std::string::npos;
    throw NodeExistsError(error.found(),
                          error.cause() + (says_how ? "" : "; --overwrite replaces it"),
                          error.store(), error.key());
  }
}

}  // namespace

int run(const CommonArguments& common, const CopyArguments& arguments) {
  const Clock::time_point start = Clock::now();
  const CopyOptions options = options_from(common, arguments);
  const Location source = open_source(common);
  const std::vector<std::string>& target_options =
      arguments.target_options.empty() ? common.storage_options : arguments.target_options;
  copy_with_bar(source, open_location(arguments.target, target_options, /*read_only=*/false),
                options);
  const double seconds = seconds_since(start);
  if (common.json) {
    print_json(Json::object({{"ok", true}, {"seconds", seconds}}));
  } else if (terminal_width(STDOUT_FILENO)) {
    print_line("Copied in " + format_seconds(seconds));
  }
  return kSuccess;
}

}  // namespace blazarr::cli
