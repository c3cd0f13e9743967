// Icechunk's metadata files: a header, and then a FlatBuffer that may be compressed.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "blazarr/store.h"

namespace blazarr::icechunk {

enum class FileType : std::uint8_t { kSnapshot = 1, kManifest = 2, kRepository = 6 };

inline constexpr std::size_t kObjectIdBytes = 12;
inline constexpr std::size_t kNodeIdBytes = 8;

// The name of a snapshot, manifest or chunk: its id in Crockford's base 32.
std::string name_of(std::string_view id);

[[noreturn]] void throw_damaged(std::string_view what);

// A table of a FlatBuffer. Each field is verified when it is read, so the fields that are never
// read cost nothing. A field's number is its position in the schema, and a union takes two. All
// calls throw `StoreError` for damage.
class Table {
 public:
  // A list of tables.
  class List {
   public:
    std::size_t size() const { return offsets_.size(); }
    Table operator[](std::size_t i) const;

   private:
    friend Table;
    List(ByteSpan buffer, std::span<const std::uint32_t> offsets)
        : buffer_(buffer), offsets_(offsets) {}

    ByteSpan buffer_;
    std::span<const std::uint32_t> offsets_;
  };

  // The table that the offset at `from` points to.
  Table(ByteSpan buffer, const void* from);

  bool has(int field) const { return table_->CheckField(offset_of(field)); }

  template <class T>
  T number(int field, T otherwise = 0) const {
    require(table_->VerifyField<T>(verifier(), offset_of(field), sizeof(T)));
    return table_->GetField<T>(offset_of(field), otherwise);
  }

  // A vector of numbers or plain structs. Empty if it is absent.
  template <class T>
  std::span<const T> items(int field) const {
    const std::uint8_t* vector = pointer(field);
    if (vector == nullptr) return {};
    require(verifier().VerifyVectorOrString(vector, sizeof(T)));
    return {reinterpret_cast<const T*>(vector + sizeof(std::uint32_t)),
            flatbuffers::ReadScalar<std::uint32_t>(vector)};
  }

  // A string, or a vector of bytes.
  std::string_view text(int field) const;
  std::vector<std::string_view> texts(int field) const;
  // A struct of `size` bytes, which must be there.
  std::string_view id(int field, std::size_t size = kObjectIdBytes) const;
  Table table(int field) const;
  // A list that the schema requires.
  List list(int field) const;

 private:
  static flatbuffers::voffset_t offset_of(int field) {
    return static_cast<flatbuffers::voffset_t>(4 + 2 * field);
  }
  static void require(bool holds) {
    if (!holds) throw_damaged("it is not a valid FlatBuffer");
  }
  flatbuffers::Verifier verifier() const { return {start(), buffer_.size()}; }
  const std::uint8_t* start() const {
    return reinterpret_cast<const std::uint8_t*>(buffer_.data());
  }
  const std::uint8_t* follow(const void* offset) const;
  const std::uint8_t* pointer(int field) const;

  ByteSpan buffer_;
  const flatbuffers::Table* table_ = nullptr;
};

class MetadataFile {
 public:
  // Null if the key is absent. Throws `StoreError`, `UnsupportedError` or `LimitError`.
  static std::shared_ptr<const MetadataFile> read(Store& store, const std::string& key,
                                                  FileType type);

  MetadataFile(const Snapshot& stored, FileType type);

  std::size_t size() const { return size_; }
  Table root() const { return {{bytes_.get(), size_}, bytes_.get()}; }

 private:
  void decompress(const Snapshot& stored);
  void reserve(std::size_t capacity);

  // From `realloc`, which can grow a large block without copying it.
  std::unique_ptr<std::byte, decltype(&std::free)> bytes_{nullptr, &std::free};
  std::size_t size_ = 0;
};

}  // namespace blazarr::icechunk
