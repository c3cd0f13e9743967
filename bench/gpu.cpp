// The rates of coding on a GPU and on the CPU, for a machine that has no Python for gpu.py.
//
//     gpu_bench [MIB]    MIB is the size of the largest array, which is kept in memory
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

#include "base/arithmetic.h"
#include "blazarr/blazarr.h"
#include "gpu/gpu_bytes.h"

namespace blazarr {
namespace {

// The same codecs as in gpu.py.
constexpr std::array<std::pair<const char*, const char*>, 2> kCodecs = {{
    {"lz4", R"([{"id": "shuffle", "elementsize": 4}, "lz4"])"},
    {"zstd", R"([{"name": "zstd", "configuration": {"level": 1, "checksum": false}}, "crc32c"])"},
}};

// A random walk with the precision of an instrument.
std::vector<float> measurements(std::size_t size) {
  std::vector<float> values(size / sizeof(float));
  std::minstd_rand random;
  std::int32_t position = 0;
  for (float& value : values) {
    position += static_cast<std::int32_t>(random() % 17) - 8;
    value = static_cast<float>(position) / 16;
  }
  return values;
}

// The best of three calls, or of fewer if they are slow. In each, the GPU must code `coded` chunks.
double best_seconds(const std::function<void()>& call, const char* counter, std::uint64_t coded) {
  using Clock = std::chrono::steady_clock;
  const Profile profile;
  double best = HUGE_VAL;
  std::uint64_t calls = 0;
  for (double total = 0; calls < 3 && total < 0.3; ++calls) {
    const Clock::time_point start = Clock::now();
    call();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, seconds);
    total += seconds;
  }
  if (profile.stats().at(counter) == calls * coded) return best;
  throw std::runtime_error("chunks took another route");
}

void measure(const char* name, const char* codecs, std::string_view bytes, std::int64_t count) {
  const DataType dtype = DataType::of<float>();
  const Shape shape = {static_cast<std::int64_t>(bytes.size() / sizeof(float))};
  const Json compressors = Json::parse(codecs);
  const Region all = create_array(memory_store(), {.shape = shape,
                                                   .dtype = dtype,
                                                   .chunks = Shape{shape[0] / count},
                                                   .compressors = *compressors.if_array()})
                         .select();
  const GpuBytes values(bytes);
  const GpuBytes out(std::string(bytes.size(), '\0'));
  const auto write = [&] { all.write(as_values(values.view(dtype, shape))); };
  const auto read = [&] { all.read(out.view(dtype, shape)); };
  const auto rate = [&](const std::function<void()>& call, const char* counter, bool on_gpu) {
    configure({.gpu_decode = on_gpu ? GpuDecode::kAlways : GpuDecode::kNever});
    return static_cast<double>(bytes.size()) / best_seconds(call, counter, on_gpu ? count : 0) /
           1e9;
  };
  const double gpu_encodes = rate(write, "gpu_encoded", true);
  const double cpu_encodes = rate(write, "gpu_encoded", false);
  const double gpu_decodes = rate(read, "gpu_decoded", true);
  if (out.bytes() != bytes) throw std::runtime_error("a read gave wrong values");
  const double cpu_decodes = rate(read, "gpu_decoded", false);
  fmt::print("{:5}  {:5} KiB  {:6}  {:11.2f}  {:11.2f}  {:11.2f}  {:11.2f}\n", name,
             bytes.size() / count / kKiB, count, gpu_decodes, cpu_decodes, gpu_encodes,
             cpu_encodes);
  std::fflush(stdout);
}

void measure_all(std::size_t most) {
  const std::vector<float> values = measurements(most);
  fmt::print("Into and out of device memory in GB/s, with {} threads.\n",
             settings().threads.value());
  fmt::print("codec      chunk  chunks  GPU decodes  CPU decodes  GPU encodes  CPU encodes\n");
  for (const auto& [name, codecs] : kCodecs) {
    for (const std::size_t size : {256 * kKiB, kMiB, 8 * kMiB}) {
      for (const std::int64_t count : {1, 16, 64, 256, 1024}) {
        if (count * size > most) break;
        measure(name, codecs, {reinterpret_cast<const char*>(values.data()), count * size}, count);
      }
    }
  }
}

}  // namespace
}  // namespace blazarr

int main(int argc, char** argv) {
  try {
    blazarr::measure_all((argc > 1 ? std::stoul(argv[1]) : 1024) * blazarr::kMiB);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
