// The arrays of Python objects that zarr-python 2 stores. Their dtype is `|O`, and the first
// filter, the object codec, says what an element is. In memory it is a view of:
//
//   json2       the element's JSON
//   msgpack2    its MessagePack
//   vlen-array  the elements of an array of one axis
//   categorize  its UTF-8
//
// Under json2 and msgpack2, no bytes at all stand for null.
#pragma once

#include <optional>
#include <string>

#include "blazarr/data_type.h"
#include "format/codec_spec.h"

namespace blazarr {

enum class ObjectCodec : std::uint8_t { kJson, kMsgpack, kArray, kCategorize };

std::optional<ObjectCodec> find_object_codec(const CodecSpec& codec);
// Returns nothing unless the type's kind is `kObject`.
std::optional<ObjectCodec> object_codec_of(const DataType& dtype);

// Under vlen-array, the type of what the arrays hold.
DataType array_item_type(const DataType& dtype);

// Returns nothing if the JSON is not a value of that type.
std::optional<std::string> object_from_json(const Json& json, const DataType& dtype);
// MessagePack that JSON cannot hold gives its bytes as text.
Json object_to_json(std::string_view element, const DataType& dtype);

}  // namespace blazarr
