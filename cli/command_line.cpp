// The only file that includes CLI11.
#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "blazarr/runtime.h"
#include "blazarr/text.h"
#include "commands.h"

namespace blazarr::cli {
namespace {

std::string version_text() {
  const Settings chosen = settings();
  return fmt::format("blazarr {}\nthreads: {}, memory: {}", BLAZARR_VERSION, *chosen.threads,
                     format_size(*chosen.memory));
}

constexpr const char* kOverview =
    R"(A store is a folder, a .zip file, an Icechunk repository or kerchunk's JSON,
at a path or at an http(s)://, s3://, gs:// or az:// URL. Add a path to reach
inside it: ocean.zarr/temp, ocean.zip/temp, 'repo|icechunk://tag.v1/temp'.

Exit status: 0 success, 1 a fault found or a failure, 2 wrong usage.
For a command's options and examples: blazarr COMMAND --help)";

constexpr const char* kInfoExamples = R"(Examples:
  blazarr info ocean.zarr
  blazarr info ocean.zarr/temp
  blazarr info s3://bucket/ocean.zarr -O anon=true --depth 1 --json)";

constexpr const char* kGetExamples =
    R"(A selection is as in NumPy, or by dimension name. A terminal gets the edges of
a large one, and a pipe gets every value.

Examples:
  blazarr get ocean.zarr/temp "0:10, 5, ::2"
  blazarr get ocean.zarr/temp "time=-1, lat=[3, 8]"
  blazarr get ocean.zarr/temp "..., 0" -o column.npy)";

constexpr const char* kVerifyExamples = R"(It changes nothing, and exits with 1 if it finds a fault.

Examples:
  blazarr verify ocean.zarr
  blazarr verify ocean.zarr/temp --require-all --json)";

constexpr const char* kCopyExamples =
    R"(What is left out stays as it is in the source. In LENGTHS, -1 is a whole axis.
CODECS is a list such as zstd:9 or blosc:lz4:5,crc32c, or their JSON.
The target cannot be opened until it is whole.

Examples:
  blazarr copy maps.zarr series.zarr --chunks -1,32,32 --memory 2GB
  blazarr copy ocean.zarr s3://bucket/ocean.zarr --chunks time=24 --resume
  blazarr copy old.zarr new.zarr --zarr-format 3 --compressors zstd:9
  blazarr copy ocean.zarr/temp temp.npy)";

constexpr const char* kPyramidExamples =
    R"(The levels are the arrays 0, 1 and so on. VALUES has one for each axis, for each
spatial axis, or by name. An OME-Zarr source keeps its metadata and its labels.

Examples:
  blazarr pyramid scan.npy scan.ome.zarr --scale 2,0.5,0.5 --units micrometer
  blazarr pyramid cells.zarr cells.ozx --axes cyx --method mode --levels 4)";

constexpr const char* kBenchExamples = R"(It reads samples for a few seconds, and changes nothing.

Examples:
  blazarr bench ocean.zarr/temp)";

template <class T>
CLI::Option* add(CLI::App& app, const std::string& name, std::optional<T>& value,
                 const std::string& type, const std::string& help) {
  const std::function<void(const T&)> set = [&value](const T& given) { value = given; };
  return app.add_option_function(name, set, help)->type_name(type);
}

void add_list(CLI::App& app, const std::string& name, std::vector<std::string>& values,
              const std::string& help) {
  app.add_option(name, values, help)->type_name("K=V")->allow_extra_args(false);
}

// CLI11's own formatter lists each option's count and default, and does not fit 80 columns.
class Formatter final : public CLI::Formatter {
 public:
  Formatter() {
    column_width(27);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const bool has_value = option->get_items_expected_max() > 0 && option->nonpositional();
    return has_value ? ' ' + option->get_type_name() : "";
  }
};

class Parser {
 public:
  Parser() {
    app_.formatter(std::make_shared<Formatter>());
    app_.footer(kOverview);
    app_.set_help_flag("-h,--help", "Print this");
    app_.set_version_flag("--version", version_text,
                          "Print the version, and the threads and memory in use");
    app_.require_subcommand(0, 1);
    app_.group("Commands");
    add_info();
    add_get();
    add_verify();
    add_copy();
    add_pyramid();
    finish(start("bench", "Time reads of an array, and suggest layouts", kBenchExamples), bench_);
  }

  std::variant<Command, int> parse(int count, const char* const* words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ExtrasError&) {
      return refuse(describe_extras(app_.remaining(true)));
    } catch (const CLI::ParseError& error) {
      return refuse(error.what());
    }
    if (!app_.get_subcommands().empty()) return command_;
    std::cerr << app_.help();
    return kWrongUsage;
  }

 private:
  int refuse(std::string_view reason) const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    std::cerr << "blazarr: " << printable(reason) << "\nSee 'blazarr "
              << (chosen.empty() ? "" : chosen[0]->get_name() + ' ') << "--help'.\n";
    return kWrongUsage;
  }

  // Repeats only the name of an option or a command: a value may be a secret.
  std::string describe_extras(const std::vector<std::string>& extras) const {
    for (const std::string& word : extras) {
      if (word.size() < 2 || word[0] != '-' || word == "--") continue;
      return "there is no option " + word.substr(0, word[1] == '-' ? word.find('=') : 2);
    }
    if (!app_.get_subcommands().empty() || extras.empty()) return "too many arguments";
    const bool is_word = extras[0].find_first_of(":/=") == std::string::npos;
    return is_word ? "there is no command " + extras[0] : "a command must come first";
  }

  CLI::App& start(const std::string& name, const std::string& summary, const char* examples) {
    CLI::App& app = *app_.add_subcommand(name, summary);
    app.footer(examples);
    const bool is_copy = name == "copy" || name == "pyramid";
    app.add_option(is_copy ? "SOURCE" : "STORE", command_.common.store,
                   is_copy ? "An array, a group or a .npy file" : "A path or a URL")
        ->required();
    return app;
  }

  template <class Arguments>
  void finish(CLI::App& app, const Arguments& arguments) {
    CommonArguments& common = command_.common;
    app.add_flag("--json", common.json, "Print JSON");
    add_list(app, "-O,--option", common.storage_options,
             "A remote store's option, such as anon=true");
    app.add_option("--allow", common.allow, "Where else references may lead")
        ->type_name("PREFIX")
        ->allow_extra_args(false);
    add(app, "--threads", common.threads, "N", "Default: all cores");
    add(app, "--memory", common.memory, "SIZE", "For data in flight. Default: 256MiB");
    add(app, "--trace", common.trace, "FILE", "Save a trace that opens in Perfetto");
    app.callback([this, &arguments] { command_.arguments = arguments; });
  }

  void add_info() {
    CLI::App& app = start("info", "Show a hierarchy, or one array in detail", kInfoExamples);
    add(app, "--depth", info_.depth, "N", "How many levels to show. Default: all");
    finish(app, info_);
  }

  void add_get() {
    CLI::App& app = start("get", "Print an array's values, or save them as .npy", kGetExamples);
    add(app, "SELECTION", get_.selection, "", "Default: the whole array");
    add(app, "-o,--output", get_.output, "FILE", "Save the values in this .npy file");
    app.add_flag("--decoded", get_.decoded, "Unpack and mask by the CF attributes, as xarray does");
    app.add_flag("--overwrite", get_.overwrite, "Replace that file if it exists");
    finish(app, get_);
  }

  void add_verify() {
    CLI::App& app = start("verify", "Decode every chunk, and list what is wrong", kVerifyExamples);
    app.add_flag("--require-all", verify_.require_all, "Count a missing chunk as a fault");
    finish(app, verify_);
  }

  static void add_target(CLI::App& app, TargetArguments& to, const std::string& help) {
    app.add_option("TARGET", to.target, help)->required();
    add(app, "--chunks", to.chunks, "LENGTHS", "Such as 1,512,512 or time=-1,lat=32, or auto");
    add(app, "--shards", to.shards, "LENGTHS", "The same, or none");
    add(app, "--compressors", to.compressors, "CODECS", "Such as zstd:9, or none");
    app.add_flag("--overwrite", to.overwrite, "Erase the array or group at the target");
    app.add_flag("--resume", to.resume, "Continue an unfinished copy, if there is one");
    add_list(app, "--target-option", to.target_options, "In place of --option, for the target");
  }

  void add_copy() {
    CLI::App& app = start("copy", "Copy, rechunk, recompress or convert", kCopyExamples);
    add_target(app, copy_, "A path, a URL or a .npy file");
    add(app, "--filters", copy_.filters, "CODECS", "Such as delta, or none");
    add(app, "--zarr-format", copy_.zarr_format, "2|3", "Convert, keeping the meaning for xarray");
    finish(app, copy_);
  }

  void add_pyramid() {
    CLI::App& app = start("pyramid", "Make an OME-Zarr image, with its levels", kPyramidExamples);
    add_target(app, pyramid_, "A path, a URL or a .ozx file");
    add(app, "--axes", pyramid_.axes, "LETTERS", "Default: the source's, or the end of tczyx");
    add(app, "--scale", pyramid_.scale, "VALUES", "An element's size, such as z=2,y=0.5,x=0.5");
    add(app, "--units", pyramid_.units, "VALUES", "Such as micrometer");
    add(app, "--levels", pyramid_.levels, "N", "Default: until a chunk holds a level");
    add(app, "--method", pyramid_.method, "NAME", "mean (the default), mode, max or nearest");
    add(app, "--ome-version", pyramid_.version, "V", "0.5 (the default), or 0.4 in format 2");
    finish(app, pyramid_);
  }

  CLI::App app_{"Look at, check and reshape Zarr stores.", "blazarr"};
  Command command_;
  InfoArguments info_;
  GetArguments get_;
  VerifyArguments verify_;
  CopyArguments copy_;
  PyramidArguments pyramid_;
  BenchArguments bench_;
};

}  // namespace

std::variant<Command, int> parse_command_line(int count, const char* const* words) {
  return Parser().parse(count, words);
}

}  // namespace blazarr::cli
