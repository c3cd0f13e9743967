// Small vectors that never allocate.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

#include "blazarr/common.h"

namespace blazarr {

// A vector of plain values with a fixed capacity, for what is built once per chunk.
// Only the elements in use are initialized and copied.
// NOLINTBEGIN(cppcoreguidelines-pro-type-member-init)
template <class T, std::size_t Capacity>
class InlineVector {
 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): that could zero the whole capacity
  explicit InlineVector(std::size_t size, T value = {}) : size_(size) {
    assert(size <= Capacity);
    std::fill_n(begin(), size, value);
  }
  explicit InlineVector(std::span<const T> items) : size_(items.size()) {
    assert(size_ <= Capacity);
    std::ranges::copy(items, begin());
  }
  InlineVector(const InlineVector& other) : size_(other.size_) {
    std::copy_n(other.begin(), size_, begin());
  }
  InlineVector& operator=(const InlineVector& other) {
    if (this != &other) {
      size_ = other.size_;
      std::copy_n(other.begin(), size_, begin());
    }
    return *this;
  }
  ~InlineVector() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) {
    assert(size_ < Capacity);
    items_[size_++] = item;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

  bool operator==(const InlineVector& other) const { return std::ranges::equal(*this, other); }

 private:
  std::size_t size_ = 0;
  std::array<T, Capacity> items_;
};
// NOLINTEND(cppcoreguidelines-pro-type-member-init)

// A number for each axis of an array.
using Dims = InlineVector<std::int64_t, kMaxRank>;
using DimsView = std::span<const std::int64_t>;

}  // namespace blazarr
