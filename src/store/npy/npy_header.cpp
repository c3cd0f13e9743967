#include "store/npy/npy_header.h"

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "format/data_type_json.h"
#include "format/json_fields.h"
#include "store/snapshot_input.h"

namespace blazarr {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kVersionSize = 2;
constexpr std::size_t kAlignment = 64;

std::string read_text(const Snapshot& file, std::uint64_t offset, std::uint64_t size) {
  if (offset + size > file.size() || size > 16 * kMiB) throw MetadataError("this is no .npy file");
  std::string text(size, '\0');
  SnapshotInput(file).fetch(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

// Moves a Python string from the start of `literal` to the end of `json`.
void take_string(std::string_view& literal, std::string& json) {
  const char quote = literal.front();
  json += '"';
  for (literal.remove_prefix(1); !literal.empty() && literal.front() != quote;) {
    const std::size_t length = literal.front() == '\\' && literal.size() > 1 ? 2 : 1;
    const std::string_view part = literal.substr(0, length);
    json += part == "\\'" ? "'" : part == "\"" ? "\\\"" : part == "\\x" ? "\\u00" : part;
    literal.remove_prefix(length);
  }
  json += '"';
}

// Parses the header, a Python literal, by translating the little syntax that NumPy uses to JSON.
Json parse_literal(std::string_view literal) {
  std::string json;
  for (; !literal.empty(); literal.remove_prefix(literal.empty() ? 0 : 1)) {
    const char c = literal.front();
    if (c == '\'' || c == '"') {
      take_string(literal, json);
    } else if (c == ')' || c == ']' || c == '}') {
      if (json.ends_with(',')) json.pop_back();
      json += c == '}' ? '}' : ']';
    } else if (c != ' ' && c != 'L') {  // Python 2 wrote 3L
      json += c == '(' ? '[' : c == 'T' ? 't' : c == 'F' ? 'f' : c;
    }
  }
  return Json::parse(json);
}

std::string type_literal(const DataType& dtype) {
  if (dtype.has_variable_size() || dtype.kind() == DataType::Kind::kNarrowFloat) {
    throw UnsupportedError(fmt::format("a .npy file cannot hold the type {}", dtype.name()));
  }
  if (dtype.kind() != DataType::Kind::kStruct) return data_type_to_json(dtype, 2).dump();
  std::string fields;
  for (const auto& [name, type, shape] : dtype.fields()) {
    fields +=
        fmt::format("({}, {}, {}), ", Json(name).dump(), type_literal(type), format_shape(shape));
  }
  return '[' + fields + ']';
}

}  // namespace

std::uint64_t NpyHeader::file_size() const {
  const auto bytes = checked_product(shape, static_cast<std::int64_t>(dtype.size()));
  return bytes ? size + *bytes : UINT64_MAX;
}

NpyHeader read_npy_header(const Snapshot& file) {
  const std::string start = read_text(file, 0, kMagic.size() + kVersionSize);
  if (!start.starts_with(kMagic)) throw MetadataError("this is no .npy file");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) refuse_unsupported(".npy version", std::to_string(version));
  std::string length = read_text(file, start.size(), version == 1 ? 2 : 4);
  const std::uint64_t offset = start.size() + length.size();
  length.resize(sizeof(std::uint32_t));
  const std::string text = read_text(file, offset, load_le<std::uint32_t>(bytes_of(length).data()));

  std::u32string latin1;
  for (const char c : text) latin1 += static_cast<unsigned char>(c);
  const Json fields = parse_literal(version == 3 ? text : to_utf8(latin1));
  const Json& type = required_field(fields, "descr");
  if (type == Json("|O"))
    throw UnsupportedError("the file holds Python objects, which are not read");
  NpyHeader header = {.dtype = data_type_from_json(type, 2),
                      .shape = as_shape(required_field(fields, "shape"), "shape", 0),
                      .fortran_order = required_field(fields, "fortran_order") == Json(true),
                      .size = offset + text.size()};
  if (file.size() < header.file_size()) {
    throw MetadataError(fmt::format("truncated: the file has {} bytes, too few for the shape {}",
                                    file.size(), format_shape(header.shape)));
  }
  return header;
}

std::string npy_header_bytes(const DataType& dtype, const Shape& shape) {
  std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                                 type_literal(dtype), format_shape(shape));
  const bool is_simple =
      text.size() + kAlignment < UINT16_MAX && to_utf32(text).size() == text.size();
  std::string header(kMagic);
  header += {is_simple ? '\1' : '\3', '\0'};
  const std::size_t length_size = is_simple ? 2 : 4;
  const std::size_t used = header.size() + length_size + text.size() + 1;
  text.append(ceil_divide(used, kAlignment) * kAlignment - used, ' ').append("\n");
  const std::uint64_t length = text.size();
  header += text_of(std::as_bytes(std::span(&length, 1)).first(length_size));
  return header + text;
}

}  // namespace blazarr
