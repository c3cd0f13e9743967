// The types of array elements.
#pragma once

#include <bit>
#include <complex>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "blazarr/common.h"

namespace blazarr {

class Json;

/// The type of an element in memory, laid out as in NumPy. Cheap to copy.
class BLAZARR_API DataType {
 public:
  enum class Kind : std::uint8_t {
    kBool,
    kInt,
    kUint,
    kFloat,        ///< IEEE 754, of 2, 4 or 8 bytes
    kComplex,      ///< two floats
    kNarrowFloat,  ///< bfloat16 and the float8 types; `name()` says which
    kDatetime,     ///< an int64 count of `time_unit()`
    kTimedelta,
    kFixedBytes,  ///< bytes padded with zeros
    kFixedUtf32,  ///< code points padded with zeros
    kRaw,         ///< bytes with no meaning
    kString,      ///< UTF-8 of any length; in memory, a `std::string_view`
    kBytes,       ///< bytes of any length; in memory, a `std::string_view`
    kStruct,      ///< `fields()`, packed
    kObject,      ///< in memory, a `std::string_view` of what `object_codec()` stores for it
  };
  struct Field;

  /// float64.
  DataType() = default;
  /// For the kinds that a size in bytes describes in full.
  DataType(Kind kind, std::size_t size, std::endian byte_order = std::endian::native);

  /// A Zarr v3 name (`"float32"`, `"bfloat16"`, `"string"`, `"r16"`) or a NumPy type string
  /// (`">i2"`, `"<U8"`, `"<M8[ns]"`). Throws `UnsupportedError`.
  static DataType parse(std::string_view name);
  /// A `data_type` as the metadata of format 3 spells it: a name, or an object with a
  /// configuration. Throws `MetadataError`, `UnsupportedError` or `LimitError`.
  static DataType from_json(const Json& data_type);
  /// Throws `MetadataError` unless the fields have distinct names and fixed sizes.
  static DataType structure(std::vector<Field> fields);
  /// The Python objects that format 2 stores with this codec, given with its `id`. An element is
  /// JSON under `json2`, MessagePack under `msgpack2`, the items of an array under `vlen-array`,
  /// and UTF-8 under `categorize`.
  static DataType objects(Json codec);

  /// The type that matches an arithmetic type, `std::complex` or `std::string_view`.
  template <class T>
  static DataType of() {
    if constexpr (std::is_same_v<T, bool>) {
      return {Kind::kBool, 1};
    } else if constexpr (std::is_integral_v<T>) {
      return {std::is_signed_v<T> ? Kind::kInt : Kind::kUint, sizeof(T)};
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      return {Kind::kFloat, sizeof(T)};
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return {Kind::kString, sizeof(T)};
    } else {
      static_assert(std::is_same_v<T, std::complex<float>> ||
                    std::is_same_v<T, std::complex<double>>);
      return {Kind::kComplex, sizeof(T)};
    }
  }

  Kind kind() const { return kind_; }
  /// Bytes per element in memory.
  std::size_t size() const { return size_; }
  bool has_variable_size() const {
    return kind_ == Kind::kString || kind_ == Kind::kBytes || kind_ == Kind::kObject;
  }
  /// Native where the order makes no difference. A struct's fields each have their own.
  std::endian byte_order() const { return byte_order_; }
  /// The same type in another byte order, fields included.
  DataType with_byte_order(std::endian order) const;

  /// The name that `parse` takes: the v3 name if that says everything, else the NumPy string.
  /// A struct lists its fields and an object names its codec, and neither is parsed.
  std::string name() const;
  /// The unit of a time kind, as NumPy names it (`"ns"`, `"generic"`), and its multiplier.
  std::string_view time_unit() const;
  std::int64_t time_scale() const;
  /// The fields of a struct.
  std::span<const Field> fields() const;
  /// What `objects` was given. Null for the other kinds.
  const Json& object_codec() const;

  bool operator==(const DataType& other) const;

 private:
  struct Details;

  Kind kind_ = Kind::kFloat;
  std::endian byte_order_ = std::endian::native;
  std::size_t size_ = sizeof(double);
  std::shared_ptr<const Details> details_;
};

struct DataType::Field {
  std::string name;
  DataType type;
  Shape shape = {};  ///< not empty if the field is itself an array

  bool operator==(const Field&) const = default;
};

}  // namespace blazarr
