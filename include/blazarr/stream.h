// Writing rows while they are produced.
//
//     blazarr::StreamWriter writer({{"loss", loss}});
//     for (int draw = 0; draw < draws; ++draw) writer.push("loss", step(), {{"chain", 0}});
//     writer.close();
#pragma once

#include <exception>
#include <map>

#include "blazarr/group.h"

namespace blazarr {

struct StreamOptions {
  /// The name of the row axis. If left out: the second if the first is named `chain`, else the
  /// first. The axes before it pick a lane, and each lane takes its rows in order.
  std::optional<std::string> along = {};
  /// The most rows that a lane gathers before they are written. A buffer also ends with its chunk,
  /// and is smaller if `memory` requires it.
  std::optional<std::int64_t> buffer_rows = {};
  /// Background threads; with 0, the calls do the work. Default: the `threads` setting.
  std::optional<int> threads = {};
  /// Bytes for the rows that are not yet written. Default: at most the `memory` setting.
  std::optional<std::uint64_t> memory = {};
  /// Whether the row axis grows to hold the longest lane.
  bool grow = false;
  /// Whether each lane goes on after its committed rows, and not from 0.
  bool resume = false;
  /// Whether the count of committed rows survives a power cut too. Default: the `durable` setting.
  std::optional<bool> durable = {};
  WriteOptions write = {};
  /// Where rows are gathered: `kHost`, or a CUDA device. Default: where they come from.
  std::optional<int> buffer_device = {};
};

/// Indices by dimension name. An axis that is left out is taken whole.
using NamedIndex = std::vector<std::pair<std::string, Index>>;

/// Rows that were pushed and could not be committed.
struct StreamFailure {
  std::string array;
  /// Nothing if it was the progress of all lanes that could not be recorded.
  std::optional<Shape> lane;
  std::int64_t first_row = 0;
  /// One past the last row.
  std::int64_t end_row = 0;
  std::exception_ptr cause;
  /// Names all of the above.
  std::string message;
};

/// What has failed in the background since the last call.
class BLAZARR_API StreamError : public Error {
 public:
  /// `failures` is not empty.
  explicit StreamError(std::vector<StreamFailure> failures);

  const std::vector<StreamFailure>& failures() const { return failures_; }

 private:
  std::vector<StreamFailure> failures_;
};

/// Gathers rows, and writes them in the background. Thread-safe, and of no use in a forked child.
///
/// A mistake throws `IndexError` if it is out of range, else `ArgumentError`, and changes nothing.
/// Any call may throw `StreamError`.
class BLAZARR_API StreamWriter {
 public:
  class State;

  explicit StreamWriter(const std::map<std::string, Array>& arrays,
                        const StreamOptions& options = {});
  /// All the arrays below `group`, named by their paths in it.
  explicit StreamWriter(const Group& group, const StreamOptions& options = {});
  StreamWriter(const StreamWriter&) = delete;
  StreamWriter& operator=(const StreamWriter&) = delete;
  /// Closes. A failure can then only be printed to standard error.
  ~StreamWriter();

  /// Copies the next row of each lane that `index` picks, converting numbers as NumPy casts them.
  /// If `index` names the row axis, that must be the next row. Waits while `memory` is used up.
  void push(std::string_view name, const ConstView& row, const NamedIndex& index = {});

  /// A row of one axis.
  template <std::ranges::contiguous_range Row>
  void push(std::string_view name, const Row& row, const NamedIndex& index = {}) {
    push(name,
         ConstView{.data = std::data(row),
                   .dtype = DataType::of<std::ranges::range_value_t<Row>>(),
                   .shape = {std::ssize(row)}},
         index);
  }

  /// A row that is one number.
  template <class T>
    requires std::is_arithmetic_v<T>
  void push(std::string_view name, T row, const NamedIndex& index = {}) {
    push(name, ConstView{.data = &row, .dtype = DataType::of<T>()}, index);
  }

  /// Writes now, as `Region::write` does. It does not count as rows.
  void write(std::string_view name, const ConstView& values, const NamedIndex& index = {});

  /// Starts to commit all rows that were pushed, or only those of buffers that are full.
  void flush(bool full_only = false);
  /// Returns once all full and flushed buffers are committed.
  void wait();
  /// Flushes, waits and ends the threads. Closing again does nothing.
  void close();

  /// How many rows of a lane are safely stored; of several lanes, the least.
  std::int64_t committed(std::string_view name, const NamedIndex& index = {});

 private:
  friend detail::StreamAccess;
  // A template, so that `StreamWriter({})` does not match it.
  template <class OwnState>
  explicit StreamWriter(std::unique_ptr<OwnState> state) : state_(std::move(state)) {}

  std::unique_ptr<State> state_;
};

/// A number for each lane, in C order.
struct LaneCounts {
  Shape shape;
  std::vector<std::int64_t> rows;
};

/// The rows that stream writers, in any process, have committed. It refreshes `array`, so that they
/// can be read even if it has grown.
BLAZARR_API LaneCounts committed_rows(const Array& array);

}  // namespace blazarr
