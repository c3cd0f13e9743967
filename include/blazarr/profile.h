// Finding out where the time of reads and writes goes.
//
//     blazarr::Profile profile;
//     array.read<float>();
//     profile.stop();
//     std::cout << profile.report();
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "blazarr/common.h"

namespace blazarr {

/// Records what every thread of the process does, from its construction until `stop()`. Profiles
/// may overlap, and one that is still recording gives the figures so far.
class BLAZARR_API Profile {
 public:
  Profile();
  Profile(Profile&&) noexcept;
  Profile& operator=(Profile&&) noexcept;
  ~Profile();

  void stop();

  /// Counters by name, such as `requests`, `bytes_read`, `chunks_decoded` and `peak_bytes`.
  std::map<std::string, std::uint64_t> stats() const;
  /// By stage, summed over threads. A stage's time leaves out that of the stages inside it.
  std::map<std::string, double> stage_seconds() const;
  double wall_seconds() const;
  /// What was wasteful and what would help, in plain words.
  std::vector<std::string> advice() const;
  /// All of the above, as text.
  std::string report() const;

  /// Writes a trace that opens in Perfetto. Throws `StoreError`.
  void save(const std::filesystem::path& file) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace blazarr
