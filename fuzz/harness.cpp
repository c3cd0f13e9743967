#include "harness.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "base/bytes.h"
#include "codec/chain.h"
#include "support/exact_output.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  blazarr::configure({.threads = 1, .max_chunk_bytes = blazarr::fuzz::kMaxChunkBytes});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  blazarr::fuzz::succeeds([&] { blazarr::fuzz::run(input); });
  return 0;
}
// NOLINTEND(readability-identifier-naming)

namespace blazarr::fuzz {
namespace {

constexpr std::uint64_t kMaxReadBytes = 4 * kMaxChunkBytes;

// One element, or the characters of a variable-size one.
std::string element_at(std::string_view elements, std::size_t index, const DataType& dtype) {
  const std::string_view bytes = elements.substr(index * dtype.size(), dtype.size());
  return std::string(dtype.has_variable_size() ? load_le<std::string_view>(bytes_of(bytes).data())
                                               : bytes);
}

bool is_small(const Region& region, const DataType& dtype) {
  return dtype.size() <= kMaxReadBytes / std::max<std::int64_t>(region.size(), 1);
}

}  // namespace

Parts::Parts(std::string_view input)
    : header(input.substr(0, input.find('\0'))),
      body(input.substr(std::min(header.size() + 1, input.size()))) {}

std::size_t mutate_body(std::uint8_t* data, std::size_t size, std::size_t max_size) {
  const std::size_t kept = size - Parts({reinterpret_cast<const char*>(data), size}).body.size();
  if (kept >= max_size) return std::min(size, max_size);
  return kept + LLVMFuzzerMutate(data + kept, size - kept, max_size - kept);
}

void expect(bool holds, std::string_view claim) {
  if (holds) return;
  std::cerr << "expected that " << claim << '\n';
  std::abort();
}

bool succeeds(FunctionRef<void()> work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::string> decode(const Codec& codec, const ChunkFormat& decoded,
                                  std::string_view stored, std::optional<ByteRange> wanted) {
  const std::vector<char> exact(stored.begin(), stored.end());
  MemoryInput input(std::as_bytes(std::span(exact)));
  ExactOutput out(decoded.max_size);
  ByteSpan result;
  const bool accepted = succeeds([&] {
    result = wanted ? codec.decode_range(input, out, *wanted, decoded.max_size)
                    : codec.decode(input, out);
  });
  if (!accepted || result.size() != (wanted ? wanted->size : decoded.max_size)) return {};
  return std::string(text_of(result));
}

std::optional<std::string> decode_whole_and_by_range(const Codec& codec, const ChunkFormat& decoded,
                                                     std::string_view stored) {
  std::optional<std::string> whole = decode(codec, decoded, stored);
  const std::uint64_t unit = decoded.dtype.size();
  const std::uint64_t count = decoded.max_size / unit;
  if (count < 3) return whole;
  for (const auto [first, length] : {ByteRange{0, 1}, {count / 3, count / 2}, {count - 1, 1}}) {
    const ByteRange wanted = {.offset = first * unit, .size = length * unit};
    const std::optional<std::string> part = decode(codec, decoded, stored, wanted);
    expect(!whole || part == whole->substr(wanted.offset, wanted.size),
           "a range decodes to its part of the whole");
  }
  return whole;
}

std::optional<std::vector<std::string>> read_elements(const Array& array,
                                                      const Selection& selection) {
  const DataType dtype = array.dtype();
  const Region region = array.select(selection);
  if (!is_small(region, dtype)) return {};
  const auto count = static_cast<std::size_t>(region.size());
  std::vector<char> bytes(count * dtype.size());
  StringPool strings;
  const View out = {.data = bytes.data(), .dtype = dtype, .shape = region.shape()};
  if (!succeeds([&] { region.read(out, {.strings = &strings}); })) return {};
  std::vector<std::string> elements;
  elements.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    elements.push_back(element_at({bytes.data(), bytes.size()}, i, dtype));
  }
  return elements;
}

std::optional<std::string> write_elements(const Array& array, const Selection& selection) {
  const DataType dtype = array.dtype();
  const Region region = array.select(selection);
  if (!is_small(region, dtype)) return {};
  std::string element(dtype.size(), '\1');
  const std::string_view view = element;
  const void* data = dtype.has_variable_size() ? static_cast<const void*>(&view) : element.data();
  if (!succeeds([&] { region.write({.data = data, .dtype = dtype}); })) return {};
  return element;
}

void read_every_key(Store& store) {
  const auto read = [&](const std::string& key) {
    expect(("/" + key + "/").find("/../") == std::string::npos, "no key leaves the store");
    const std::shared_ptr<const Snapshot> member = store.open(key);
    expect(member != nullptr, "a listed key opens");
    if (member->size() > kMaxChunkBytes) return;
    const std::uint64_t offset = member->size() / 3;
    std::vector<char> part(member->size() / 2);
    const ReadRequest request = {.offset = offset, .into = std::as_writable_bytes(std::span(part))};
    expect(member->read({&request, 1}), "a file that has not changed can be read");
    const std::string whole = store.get(key).value_or("");
    expect(whole.substr(offset, part.size()) == std::string(part.begin(), part.end()),
           "a range reads as its part of the whole");
  };
  store.list_folder("");
  std::vector<std::string> keys;
  store.list("", [&](std::string_view key) { keys.emplace_back(key); });
  for (const std::string& key : keys) succeeds([&] { read(key); });
}

Selection on_every_axis(const Array& array, const Slice& slice) {
  return Selection(std::vector<Index>(array.shape().size(), slice));
}

}  // namespace blazarr::fuzz
