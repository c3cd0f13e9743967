#include "codec/elements.h"

#include <algorithm>

#include "base/bytes.h"
#include "kernel/copy.h"

namespace blazarr {
namespace {

void for_each_string(const Piece& piece, std::byte* user, FunctionRef<void(std::byte*)> visit) {
  piece.for_each_run([&](std::int64_t, std::int64_t offset) {
    for (std::int64_t at = 0; at < piece.run; at += kViewSize) visit(user + offset + at);
  });
}

}  // namespace

FillElement::FillElement(const DataType& dtype, std::string value)
    : variable_size_(dtype.has_variable_size()), value_(std::move(value)), view_(value_) {}

ByteSpan FillElement::element() const {
  return variable_size_ ? ByteSpan(std::as_bytes(std::span(&view_, 1))) : bytes_of(value_);
}

bool FillElement::fills(ByteSpan elements) const {
  if (!variable_size_) return is_filled_with(elements, element());
  for (std::size_t at = 0; at < elements.size(); at += kViewSize) {
    if (load_le<std::string_view>(&elements[at]) != view_) return false;
  }
  return true;
}

void keep_strings(const Piece& piece, std::byte* user, StringPool& pool) {
  std::size_t total = 0;
  for_each_string(piece, user,
                  [&](std::byte* at) { total += load_le<std::string_view>(at).size(); });
  char* next = pool.allocate(total);
  for_each_string(piece, user, [&](std::byte* at) {
    const auto text = load_le<std::string_view>(at);
    store_le(at, std::string_view(next, text.size()));
    next = std::ranges::copy(text, next).out;
  });
}

}  // namespace blazarr
