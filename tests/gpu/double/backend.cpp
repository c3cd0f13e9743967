// The streams of the double. Work is put off for as long as it may be, and that of different
// streams runs in a random order, so the engine gets nothing that it has not waited for.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <set>
#include <vector>

#include "machine.h"

namespace blazarr::gpu_double {
namespace {

using device::Format;
using Lock = std::lock_guard<std::mutex>;
using Work = std::deque<std::function<void()>>;

Machine& machine = Machine::get();

// The work queued on the engine's streams, and on the streams of other libraries by handle.
auto& queues = *new std::set<Work*>;
auto& foreign_queues = *new std::map<std::uintptr_t, Work>;

void run_first(Work& work) {
  work.front()();
  work.pop_front();
}

void run_all(Work& work) {
  while (!work.empty()) run_first(work);
}

void fail_if(const char* fault) {
  if (machine.fails(fault)) machine.raise(device::Fault::kFailure, "the double was told to fail");
}

class DoubleStream final : public device::Stream {
 public:
  explicit DoubleStream(int device) : device_(device) {
    const Lock lock(machine.mutex);
    queues.insert(&work_);
  }
  DoubleStream(const DoubleStream&) = delete;
  DoubleStream& operator=(const DoubleStream&) = delete;
  ~DoubleStream() override {
    const Lock lock(machine.mutex);
    require(work_.empty(), "a stream has finished when it is destroyed");
    queues.erase(&work_);
  }

  void upload(const std::byte* pinned, std::byte* to, std::size_t size) override {
    queue("uploads", [=, this] {
      std::memcpy(machine.reach(device_, to, size),
                  machine.reach(device_, Memory::kPinned, pinned, size), size);
    });
  }

  void download(const std::byte* from, std::byte* pinned, std::size_t size) override {
    queue("downloads", [=, this] {
      std::memcpy(machine.reach(device_, Memory::kPinned, pinned, size),
                  machine.reach(device_, from, size), size);
    });
  }

  void run(const device::Job* jobs, std::int64_t job_count, std::int64_t tile_count) override {
    queue("kernels", [=, this] { run_jobs(device_, jobs, job_count, tile_count); });
  }

  void code(const device::CodingBatch& batch) override {
    queue("batches", [=, this] { code_batch(device_, batch); });
  }

  bool is_done() override {
    const Lock lock(machine.mutex);
    if (!work_.empty() && machine.random() % 2 == 0) run_first(work_);
    return work_.empty();
  }

  void finish() override {
    const Lock lock(machine.mutex);
    if (work_.empty()) return;
    // The newer work of other streams may overtake.
    for (Work* const other : queues) {
      if (other != &work_ && machine.random() % 2 == 0) run_all(*other);
    }
    run_all(work_);
    fail_if("finish");
  }

  std::size_t container_capacity(Format format, std::size_t size) override {
    const Lock lock = use_manager(format);
    return gpu_double::container_capacity(size);
  }

  std::size_t encode_container(Format format, const std::byte* from, std::size_t size,
                               std::byte* to) override {
    const Lock lock = use_manager(format);
    return gpu_double::encode_container(device_, format, from, size, to);
  }

  std::optional<std::size_t> container_content(Format format, const std::byte* from,
                                               std::size_t size) override {
    const Lock lock = use_manager(format);
    return gpu_double::container_content(device_, format, from, size);
  }

  bool decode_container(Format format, const std::byte* from, std::byte* to,
                        std::size_t size) override {
    const Lock lock = use_manager(format);
    return gpu_double::decode_container(device_, from, to, size);
  }

 private:
  void queue(const char* kind, std::function<void()> step) {
    const Lock lock(machine.mutex);
    fail_if("launch");
    work_.push_back(std::move(step));
    ++machine.counts[kind];
    const auto busy =
        std::ranges::count_if(queues, [](const Work* work) { return !work->empty(); });
    machine.counts["busy_streams"] = std::max<std::int64_t>(machine.counts["busy_streams"], busy);
  }

  Lock use_manager(Format format) {
    require(device::is_container(format), "a manager is for containers");
    finish();
    machine.mutex.lock();
    if (managers_.insert(format).second) ++machine.counts["managers"];
    return {machine.mutex, std::adopt_lock};
  }

  int device_;
  Work work_;
  std::set<Format> managers_;
};

class DoubleBackend final : public device::Backend {
 public:
  int device_count() override { return 2; }
  int current_device() override { return 0; }

  std::optional<int> device_of(const void* address) override {
    const Lock lock(machine.mutex);
    return machine.device_of(address);
  }

  void wait_for(int /*device*/, std::uintptr_t stream) override {
    const Lock lock(machine.mutex);
    for (auto& [handle, work] : foreign_queues) {
      if (stream == handle || stream == device::kAllStreams) run_all(work);
    }
  }

  std::byte* allocate(int device, Memory memory, std::size_t size) override {
    const Lock lock(machine.mutex);
    return machine.allocate(device, memory, size, true);
  }

  void free(int /*device*/, Memory memory, std::byte* block) override {
    const Lock lock(machine.mutex);
    machine.free(memory, block);
  }

  std::unique_ptr<device::Stream> new_stream(int device) override {
    return std::make_unique<DoubleStream>(device);
  }

  std::optional<device::CodingNeeds> needs(int /*device*/, Format format,
                                           device::Direction direction, std::size_t count,
                                           std::size_t chunk_size) override {
    return coding_needs(format, direction, count, chunk_size);
  }

  std::size_t least_direct_size() override { return std::size_t{1} << 20U; }

  std::optional<std::size_t> transfer(int device, const device::DirectTransfer& direct) override {
    const Lock lock(machine.mutex);
    require((direct.offset | direct.size) % device::kDirectAlignment == 0,
            "a direct transfer is aligned");
    if (machine.fails("direct")) return std::nullopt;
    const std::size_t size = machine.fails("short") ? direct.size / 2 : direct.size;
    std::byte* const bytes = machine.reach(device, direct.memory, direct.size);
    const auto offset = static_cast<off_t>(direct.offset);
    const ssize_t moved = direct.writes_file ? pwrite(direct.descriptor, bytes, size, offset)
                                             : pread(direct.descriptor, bytes, size, offset);
    return std::max<ssize_t>(moved, 0);
  }
};

std::byte* reach_anywhere(const void* address, std::size_t size) {
  return machine.reach(machine.device_of(address).value_or(-1), Memory::kDevice, address, size);
}

}  // namespace

// What tests call. Most of it plays the part of another library, such as CuPy.
#pragma GCC visibility push(default)
extern "C" {

std::byte* double_allocate(int device, std::size_t size) {
  const Lock lock(machine.mutex);
  return machine.allocate(device, Memory::kDevice, size, false);
}

void double_free(std::byte* block) {
  const Lock lock(machine.mutex);
  for (auto& [handle, work] : foreign_queues) run_all(work);
  machine.free(Memory::kDevice, block);
}

// The bytes arrive only when someone waits for `stream`.
void double_write(std::uintptr_t stream, std::byte* to, const std::byte* from, std::size_t size) {
  const Lock lock(machine.mutex);
  foreign_queues[stream].emplace_back([to, bytes = std::vector(from, from + size)] {
    std::memcpy(reach_anywhere(to, bytes.size()), bytes.data(), bytes.size());
  });
}

// Makes `waiting` wait for what `stream` has queued.
void double_order(std::uintptr_t stream, std::uintptr_t waiting) {
  const Lock lock(machine.mutex);
  foreign_queues[waiting].emplace_back([stream] { run_all(foreign_queues[stream]); });
}

// This waits for no stream of the engine.
void double_read(const std::byte* from, std::byte* to, std::size_t size) {
  const Lock lock(machine.mutex);
  for (auto& [handle, work] : foreign_queues) run_all(work);
  std::memcpy(to, reach_anywhere(from, size), size);
}

// Lets `passes` operations succeed, and then makes `fault` happen on every later one.
void double_inject(const char* fault, std::int64_t passes) {
  const Lock lock(machine.mutex);
  machine.faults[fault] = passes;
}

// Ends all faults, and starts the counts again.
void double_reset() {
  const Lock lock(machine.mutex);
  machine.faults.clear();
  const std::int64_t bytes = machine.counts["bytes"];
  machine.counts = {{"bytes", bytes}, {"peak_bytes", bytes}};
}

std::int64_t double_count(const char* name) {
  const Lock lock(machine.mutex);
  machine.counts["unfinished"] = 0;
  for (const Work* const work : queues) machine.counts["unfinished"] += std::ssize(*work);
  return machine.counts[name];
}
}
#pragma GCC visibility pop

}  // namespace blazarr::gpu_double

blazarr::device::Backend* blazarr_backend(int version, blazarr::device::Raise raise) {
  static blazarr::gpu_double::DoubleBackend backend;
  blazarr::gpu_double::machine.raise = raise;
  return version == blazarr::device::kBackendVersion ? &backend : nullptr;
}
