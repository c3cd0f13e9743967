// All that the program prints goes through here, where control characters are escaped.
#pragma once

#include <chrono>
#include <optional>

#include "blazarr/json.h"
#include "blazarr/progress.h"

namespace blazarr::cli {

// Returns nothing if the descriptor writes to a pipe or a file.
std::optional<std::size_t> terminal_width(int descriptor);
// About how many columns `text` takes.
std::size_t columns_of(std::string_view text);
// Returns `fancy` if the locale is UTF-8, and else `plain`.
std::string_view glyph(std::string_view fancy, std::string_view plain);

// These print a line on standard output. Only a terminal gets it truncated or wrapped.
void print_line(std::string_view text = {});
void print_truncated(std::string_view text);
void print_wrapped(std::string_view first_indent, std::string_view indent, std::string_view text);
// Prints a line on standard error.
void print_note(std::string_view text);

// Draws a bar on standard error, if that is a terminal. The callback's last copy erases it when it
// is destroyed.
ProgressCallback progress_bar();

// Strict JSON: NaN and the infinities become strings.
std::string json_text(Json value, std::optional<int> indent = {});
void print_json(const Json& value);
Json to_json(const Shape& shape);

// Throws `StoreError` if some of the output could not be written.
void finish_output();

// "12,345".
std::string format_count(std::int64_t count);
// "1 array", "2 arrays".
std::string counted(std::int64_t count, std::string_view noun);
// "340 us", "2.5 s", "3 min 20 s".
std::string format_seconds(double seconds);
std::string format_rate(double bytes_per_second);

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace blazarr::cli
