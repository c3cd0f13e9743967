#include "kernel/byte_swap.h"

#include "base/arithmetic.h"
#include "base/bytes.h"

namespace blazarr {
namespace {

std::uint16_t reversed(std::uint16_t word) { return __builtin_bswap16(word); }
std::uint32_t reversed(std::uint32_t word) { return __builtin_bswap32(word); }
std::uint64_t reversed(std::uint64_t word) { return __builtin_bswap64(word); }

template <class Word>
void reverse_words(const std::byte* from, std::byte* to, std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(Word); at += sizeof(Word)) {
    store_le(to + at, reversed(load_le<Word>(from + at)));
  }
}

void reverse_words(const std::byte* from, std::byte* to, std::size_t width, std::size_t count) {
  if (width == 2) reverse_words<std::uint16_t>(from, to, count);
  if (width == 4) reverse_words<std::uint32_t>(from, to, count);
  if (width == 8) reverse_words<std::uint64_t>(from, to, count);
}

std::size_t word_width(const DataType& type) {
  if (type.kind() == DataType::Kind::kComplex) return type.size() / 2;
  return type.kind() == DataType::Kind::kFixedUtf32 ? 4 : type.size();
}

}  // namespace

ByteSwap::ByteSwap(const DataType& from, const DataType& to) : item_size_(from.size()) {
  add_runs(from, to, runs_);
}

void ByteSwap::add_runs(const DataType& from, const DataType& to, std::vector<Run>& runs) {
  if (from.kind() != DataType::Kind::kStruct) {
    const std::size_t width = word_width(from);
    if (from.byte_order() != to.byte_order() && width > 1) {
      runs.push_back({.width = width, .count = from.size() / width});
    }
    return;
  }
  std::size_t offset = 0;
  for (std::size_t i = 0; i < from.fields().size(); ++i) {
    const DataType::Field& field = from.fields()[i];
    Run run = {.offset = offset,
               .width = field.type.size(),
               .count = static_cast<std::size_t>(product(field.shape))};
    add_runs(field.type, to.fields()[i].type, run.parts);
    offset += run.width * run.count;
    if (!run.parts.empty()) runs.push_back(std::move(run));
  }
}

void ByteSwap::apply_in_place(const Run& run, std::byte* element) {
  std::byte* const first = element + run.offset;
  if (run.parts.empty()) reverse_words(first, first, run.width, run.count);
  for (const Run& part : run.parts) {
    for (std::size_t i = 0; i < run.count; ++i) apply_in_place(part, first + i * run.width);
  }
}

void ByteSwap::apply(ByteSpan from, std::byte* to) const {
  if (runs_.size() == 1 && runs_[0].parts.empty()) {
    reverse_words(from.data(), to, runs_[0].width, from.size() / runs_[0].width);
    return;
  }
  if (from.data() != to) copy_bytes(from, to);
  for (std::size_t at = 0; at < from.size(); at += item_size_) {
    for (const Run& run : runs_) apply_in_place(run, to + at);
  }
}

}  // namespace blazarr
