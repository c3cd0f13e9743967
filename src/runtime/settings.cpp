#include "runtime/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cmath>
#include <string>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "blazarr/errors.h"
#include "blazarr/runtime.h"
#include "os/fork.h"
#include "os/limits.h"
#include "os/process.h"
#include "runtime/durability.h"

namespace blazarr {
namespace {

constexpr int kMaxThreads = 4096;
constexpr std::array<std::string_view, 3> kGpuDecodeNames = {"checked", "always", "never"};

// Its `LeafLock` only ensures that the environment is applied once.
struct Values {
  std::atomic<bool> loaded = false;
  std::atomic<int> threads = 1;
  std::atomic<bool> limits_threads = false;
  std::atomic<std::uint64_t> memory = 0;
  std::atomic<bool> durable = false;
  std::atomic<bool> locking = true;
  std::atomic<std::uint64_t> max_chunk_bytes = 16 * kGiB;
  std::atomic<GpuDecode> gpu_decode = GpuDecode::kChecked;
  std::atomic<std::uint64_t> gpu_memory = 2 * kGiB;
};

constinit Values values;

std::string lower_case_without_spaces(std::string_view text) {
  std::string result = lower_case(text);
  std::erase(result, ' ');
  return result;
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case_without_spaces(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  throw ArgumentError(fmt::format("'{}' is neither true nor false", text));
}

int parse_count(std::string_view text) {
  if (const std::optional count = parse_number<int>(text)) return *count;
  throw ArgumentError(fmt::format("'{}' is not a whole number", text));
}

template <class T>
std::optional<T> from_environment(const char* name, T (*parse)(std::string_view)) {
  const std::string text = environment(name);
  if (text.empty()) return std::nullopt;
  try {
    return parse(text);
  } catch (const ArgumentError& error) {
    throw ArgumentError(fmt::format("{}: {}", name, error.cause()));
  }
}

void check(const Settings& changes) {
  if (changes.threads && (*changes.threads < 1 || *changes.threads > kMaxThreads)) {
    throw ArgumentError(
        fmt::format("threads must be from 1 to {}, not {}", kMaxThreads, *changes.threads));
  }
  if (changes.memory == 0) throw ArgumentError("memory must be positive");
  if (changes.max_chunk_bytes == 0) throw ArgumentError("max_chunk_bytes must be positive");
  if (changes.gpu_memory == 0) throw ArgumentError("gpu_memory must be positive");
}

void apply(const Settings& changes) {
  if (changes.threads) values.threads = *changes.threads;
  if (changes.threads) values.limits_threads = true;
  if (changes.memory) values.memory = *changes.memory;
  if (changes.durable) values.durable = *changes.durable;
  if (changes.locking) values.locking = *changes.locking;
  if (changes.max_chunk_bytes) values.max_chunk_bytes = *changes.max_chunk_bytes;
  if (changes.gpu_decode) values.gpu_decode = *changes.gpu_decode;
  if (changes.gpu_memory) values.gpu_memory = *changes.gpu_memory;
}

void load_environment() {
  const Settings initial = {
      .threads = from_environment("BLAZARR_THREADS", parse_count),
      .memory = from_environment("BLAZARR_MEMORY", parse_size),
      .durable = from_environment("BLAZARR_DURABLE", parse_flag),
      .locking = from_environment("BLAZARR_LOCKING", parse_flag),
      .max_chunk_bytes = from_environment("BLAZARR_MAX_CHUNK_BYTES", parse_size),
      .gpu_decode = from_environment("BLAZARR_GPU_DECODE", setting::parse_gpu_decode),
      .gpu_memory = from_environment("BLAZARR_GPU_MEMORY", parse_size)};
  check(initial);
  const int cores = std::min(available_cores(), kMaxThreads);
  const std::uint64_t memory = setting::default_memory(cores, available_memory());
  const LeafLock lock(&values);
  if (values.loaded) return;
  values.threads = cores;
  values.memory = memory;
  apply(initial);
  values.loaded = true;
}

const Values& current() {
  if (!values.loaded) load_environment();
  return values;
}

// The bytes in a unit such as "kb", "mib" or "g". A bare letter is binary, as in `ls -h`.
std::optional<double> unit_bytes(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgtp").find(unit[0]);
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (rest == "b") return std::pow(1000, power + 1);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024, power + 1);
  return std::nullopt;
}

}  // namespace

// 64 MiB lets a core work on chunks of 16 MiB and more. A node may run 64 such processes, as eight
// ranks with eight loader workers each do, so none takes more than a hundredth of it.
std::uint64_t setting::default_memory(int cores, std::uint64_t machine_bytes) {
  const std::uint64_t least = std::min(256 * kMiB, machine_bytes / 16);
  return std::max({least, std::min(64 * kMiB * cores, machine_bytes / 100), kMiB}) / kMiB * kMiB;
}

int setting::threads() { return current().threads; }
bool setting::limits_threads() { return current().limits_threads; }
std::uint64_t setting::memory() { return current().memory; }
bool setting::durable() { return DurabilityScope::current().value_or(current().durable); }
bool setting::locking() { return current().locking; }
std::uint64_t setting::max_chunk_bytes() { return current().max_chunk_bytes; }
GpuDecode setting::gpu_decode() { return current().gpu_decode; }
std::uint64_t setting::gpu_memory() { return current().gpu_memory; }

GpuDecode setting::parse_gpu_decode(std::string_view text) {
  const auto* const found = std::ranges::find(kGpuDecodeNames, text);
  if (found != kGpuDecodeNames.end())
    return static_cast<GpuDecode>(found - kGpuDecodeNames.begin());
  throw ArgumentError(
      fmt::format("gpu_decode must be 'checked', 'always' or 'never', not '{}'", text));
}

std::string_view setting::name_of(GpuDecode choice) {
  return kGpuDecodeNames.at(static_cast<std::size_t>(choice));
}

void configure(const Settings& changes) {
  current();
  check(changes);
  apply(changes);
}

Settings settings() {
  return {.threads = setting::threads(),
          .memory = setting::memory(),
          .durable = setting::durable(),
          .locking = setting::locking(),
          .max_chunk_bytes = setting::max_chunk_bytes(),
          .gpu_decode = setting::gpu_decode(),
          .gpu_memory = setting::gpu_memory()};
}

std::uint64_t parse_size(std::string_view text) {
  const std::string compact = lower_case_without_spaces(text);
  const char* const end = compact.data() + compact.size();
  double count = 0;
  const auto [unit_start, error] = std::from_chars(compact.data(), end, count);
  const double bytes = count * unit_bytes({unit_start, end}).value_or(NAN);
  if (error != std::errc() || !(bytes >= 0 && bytes < 0x1p63)) {
    throw ArgumentError(fmt::format("'{}' is not a size such as 4096, 2GB or 512 MiB", text));
  }
  return std::llround(bytes);
}

}  // namespace blazarr
