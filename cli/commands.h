// The commands, with their arguments as they were typed. Each returns the exit status, and throws
// `ArgumentError` or `IndexError` for wrong usage.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace blazarr::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;
inline constexpr int kInterrupted = 130;

using OptionalText = std::optional<std::string>;

// What every command takes.
struct CommonArguments {
  std::string store;
  // Each is NAME=VALUE.
  std::vector<std::string> storage_options;
  std::vector<std::string> allow;
  bool json = false;
  std::optional<int> threads;
  OptionalText memory;
  OptionalText trace;
};

struct InfoArguments {
  std::optional<int> depth;
};

struct GetArguments {
  OptionalText selection;
  OptionalText output;
  bool decoded = false;
  bool overwrite = false;
};

struct VerifyArguments {
  bool require_all = false;
};

// What `copy` and `pyramid` both take.
struct TargetArguments {
  std::string target;
  std::vector<std::string> target_options;
  OptionalText chunks;
  OptionalText shards;
  OptionalText compressors;
  bool overwrite = false;
  bool resume = false;
};

struct CopyArguments : TargetArguments {
  OptionalText filters;
  std::optional<int> zarr_format;
};

struct PyramidArguments : TargetArguments {
  OptionalText axes;
  OptionalText scale;
  OptionalText units;
  std::optional<int> levels;
  OptionalText method;
  OptionalText version;
};

struct BenchArguments {};

int run(const CommonArguments& common, const InfoArguments& arguments);
int run(const CommonArguments& common, const GetArguments& arguments);
int run(const CommonArguments& common, const VerifyArguments& arguments);
int run(const CommonArguments& common, const CopyArguments& arguments);
int run(const CommonArguments& common, const PyramidArguments& arguments);
int run(const CommonArguments& common, const BenchArguments& arguments);

struct Command {
  CommonArguments common;
  std::variant<InfoArguments, GetArguments, VerifyArguments, CopyArguments, PyramidArguments,
               BenchArguments>
      arguments;
};

// Returns an exit status, and no command, if it has printed help or a usage error.
std::variant<Command, int> parse_command_line(int count, const char* const* words);

}  // namespace blazarr::cli
