// Every failure is an exception derived from `Error`.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

/// A failure, with its cause and, where there is one, the store and key it concerns.
class BLAZARR_API Error : public std::exception {
 public:
  explicit Error(std::string cause, std::string_view store = {}, std::string_view key = {});

  /// One line with the cause, key and store. Control characters are escaped.
  const char* what() const noexcept override { return message_.c_str(); }
  const std::string& cause() const { return cause_; }
  const std::string& store() const { return store_; }
  const std::string& key() const { return key_; }

  /// Says where the failure happened, unless it says so already. A codec or parser throws the bare
  /// cause, and the caller that knows the key adds it.
  void locate(std::string_view store, std::string_view key);

 private:
  std::string cause_, store_, key_, message_;
};

/// An argument has a wrong value, shape or type.
class BLAZARR_API ArgumentError : public Error {
  using Error::Error;
};

/// A selection is out of range or malformed.
class BLAZARR_API IndexError : public Error {
  using Error::Error;
};

/// A metadata document is invalid. The cause names the field.
class BLAZARR_API MetadataError : public Error {
  using Error::Error;
};

/// Valid Zarr that uses something this library does not have. The cause names it.
class BLAZARR_API UnsupportedError : public Error {
  using Error::Error;
};

class BLAZARR_API UnknownCodecError : public UnsupportedError {
  using UnsupportedError::UnsupportedError;
};

/// The input is past a limit that bounds time and memory.
class BLAZARR_API LimitError : public Error {
  using Error::Error;
};

/// Stored bytes do not decode to the chunk that the metadata describes.
class BLAZARR_API CorruptChunkError : public Error {
  using Error::Error;
};

/// A chunk is absent, and the read asked to be told.
class BLAZARR_API ChunkNotFoundError : public Error {
  using Error::Error;
};

/// The store failed.
class BLAZARR_API StoreError : public Error {
 public:
  /// `code` is an `errno` value, or 0 if none applies.
  StoreError(int code, std::string cause, std::string_view store = {}, std::string_view key = {})
      : Error(std::move(cause), store, key), code_(code) {}

  int code() const { return code_; }

 private:
  int code_;
};

/// A GPU, or one of the libraries that drive it, failed.
class BLAZARR_API DeviceError : public Error {
  using Error::Error;
};

/// A change was asked of a store or handle that is open for reading.
class BLAZARR_API ReadOnlyError : public Error {
  using Error::Error;
};

enum class NodeKind : std::uint8_t { kArray, kGroup };

/// There is no array or group at a path.
class BLAZARR_API NodeNotFoundError : public Error {
  using Error::Error;
};

/// An array or group is in the way: of a new node, or where the other kind was expected.
class BLAZARR_API NodeExistsError : public Error {
 public:
  NodeExistsError(NodeKind found, std::string cause, std::string_view store, std::string_view key)
      : Error(std::move(cause), store, key), found_(found) {}

  NodeKind found() const { return found_; }

 private:
  NodeKind found_;
};

/// The work was cancelled. A cancelled write leaves each chunk whole: old or new.
class BLAZARR_API CancelledError : public Error {
  using Error::Error;
};

}  // namespace blazarr
