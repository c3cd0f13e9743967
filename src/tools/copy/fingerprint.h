#pragma once

#include <fmt/format.h>

#include "base/bytes.h"
#include "format/node_documents.h"

namespace blazarr {

// A hash that tells whether a copy is the one that was begun before, perhaps by another process.
// It is FNV-1a, since `std::hash` may differ between builds.
class Fingerprint {
 public:
  void add(std::string_view text) {
    constexpr std::uint64_t kPrime = 0x100000001B3;
    for (const char c : text) hash_ = (hash_ ^ static_cast<unsigned char>(c)) * kPrime;
    hash_ = (hash_ ^ text.size()) * kPrime;
  }

  void add(std::int64_t number) { add(text_of(std::as_bytes(std::span(&number, 1)))); }

  void add(std::string_view name, const NodeDocuments& documents) {
    add(name);
    add(documents.document.dump());
    add(documents.v2_attributes.dump());
  }

  std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

}  // namespace blazarr
