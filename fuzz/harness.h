// What the fuzz targets share. A `blazarr::Error` is a fine outcome; anything else is a failure.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "blazarr/codec.h"
#include "blazarr/group.h"

namespace blazarr::fuzz {

inline constexpr std::uint64_t kMaxChunkBytes = 1 << 18;

// Each target defines this.
void run(std::string_view input);

// An input of two parts is a header, a zero byte and a body.
struct Parts {
  explicit Parts(std::string_view input);

  std::string_view header;
  std::string_view body;
};

// For `LLVMFuzzerCustomMutator`: leaves the header alone, so that all effort goes into the body.
std::size_t mutate_body(std::uint8_t* data, std::size_t size, std::size_t max_size);

// Stops the program, with `claim` as the reason, unless it holds.
void expect(bool holds, std::string_view claim);

// False if `work` throws a `blazarr::Error`.
bool succeeds(FunctionRef<void()> work);

// What a codec returns, or nothing if it refuses. Every buffer is a heap block of the exact size,
// so that the sanitizer sees any overrun.
std::optional<std::string> decode(const Codec& codec, const ChunkFormat& decoded,
                                  std::string_view stored, std::optional<ByteRange> wanted = {});

// Checks that a few ranges decode to what the whole does, and returns the whole.
std::optional<std::string> decode_whole_and_by_range(const Codec& codec, const ChunkFormat& decoded,
                                                     std::string_view stored);

// The selected elements, each as its bytes or characters. Nothing if the read is refused.
std::optional<std::vector<std::string>> read_elements(const Array& array,
                                                      const Selection& selection);

// Sets the selected elements to a value that is not the usual fill value, and returns that value.
std::optional<std::string> write_elements(const Array& array, const Selection& selection);

// Lists the keys, and reads each whole and by range.
void read_every_key(Store& store);

// The same slice of every axis.
Selection on_every_axis(const Array& array, const Slice& slice);

}  // namespace blazarr::fuzz
