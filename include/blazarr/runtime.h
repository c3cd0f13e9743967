// Process-wide settings, background work and interruption.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

/// When a GPU decodes and encodes the chunks of values that are in its memory.
enum class GpuDecode : std::uint8_t {
  kChecked,  ///< if they are large and many, and damage would be noticed as it is on the CPU
  kAlways,   ///< whenever it has the codec, though a damaged chunk may then do anything
  kNever,
};

/// Each starts from the environment variable `BLAZARR_<NAME>`, or else from its default.
struct Settings {
  /// Threads that work on one call, the caller included. Default: the cores this process may use.
  std::optional<int> threads = {};
  /// Bytes for data in flight, scratch memory and reusable outputs. The default follows the
  /// machine.
  std::optional<std::uint64_t> memory = {};
  /// Whether a write reaches the disk before it returns. Without it, a power cut may lose the
  /// latest writes, but no older ones. Default: false.
  std::optional<bool> durable = {};
  /// Whether local writers also take the file locks that TensorStore and blazarr 0.1 obey. Among
  /// themselves they need none. Default: true.
  std::optional<bool> locking = {};
  /// The largest decoded chunk that is accepted. Default: 16 GiB.
  std::optional<std::uint64_t> max_chunk_bytes = {};
  /// Default: `kChecked`.
  std::optional<GpuDecode> gpu_decode = {};
  /// Bytes of each GPU for data in flight and scratch memory. Default: 2 GiB.
  std::optional<std::uint64_t> gpu_memory = {};
};

/// Changes the settings that are given, and leaves the others. Throws `ArgumentError`.
BLAZARR_API void configure(const Settings& changes);

/// The settings in force, all of them given.
BLAZARR_API Settings settings();

/// Bytes in a size as people type it: `"4096"`, `"2GB"`, `"1.5 MiB"`. Throws `ArgumentError`.
BLAZARR_API std::uint64_t parse_size(std::string_view text);

/// Work that goes on in the background. Copies share it, and it runs on if all are dropped.
class BLAZARR_API Future {
 public:
  class State;

  /// Waits, then throws what the work threw: `CancelledError` if it was cancelled.
  void get() const;
  /// Whether the work ended within `timeout`.
  bool wait_for(std::chrono::nanoseconds timeout) const;
  bool done() const;
  /// Asks the work to stop at the next chunk. Its memory is in use until it is `done()`.
  void cancel() const;
  /// Calls `callback` once the work has ended: on its thread, or now. It must not throw.
  void on_done(std::function<void()> callback) const;

 private:
  friend detail::Handles;
  explicit Future(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Throws if the call that this thread works on was cancelled, was interrupted, or has failed on
/// another thread. It costs nanoseconds. A `Store` or `Codec` calls it now and then during work or
/// waits that may be long, and lets the exception pass.
BLAZARR_API void checkpoint();

/// While it lives, long calls on this thread run `poll` about 20 times a second. If that throws,
/// the call stops its other threads and passes the exception on.
class BLAZARR_API Interruptible {
 public:
  explicit Interruptible(std::function<void()> poll);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// Runs the poll of this thread's innermost scope, if there is one and it is due.
  static void poll_if_due();

 private:
  std::function<void()> poll_;
  std::int64_t due_nanoseconds_ = 0;
  Interruptible* outer_;
};

}  // namespace blazarr
