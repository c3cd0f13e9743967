// nlohmann-json converts values. Items are delimited here, because it cannot say where an item
// ends, nor pass on every item unchanged.
#include "base/msgpack.h"

#include <nlohmann/json.hpp>

#include <array>

#include "base/text.h"

namespace blazarr::msgpack {
namespace {

// The start of an item says how many bytes follow it, and then how many other items.
struct Header {
  std::uint64_t bytes = 0;
  std::uint64_t items = 0;
  bool is_list = false;
};

// What follows a tag from 0xC0 to 0xDF: a length of `length_size` bytes, and `fixed_size` bytes
// that the length does not count.
struct Layout {
  std::uint8_t length_size;
  std::uint8_t fixed_size;
};
constexpr std::array<Layout, 32> kLayouts = {{
    {0, 0}, {0, 0}, {0, 0}, {0, 0},           // nil, unused, false, true
    {1, 0}, {2, 0}, {4, 0},                   // bin
    {1, 1}, {2, 1}, {4, 1},                   // ext
    {0, 4}, {0, 8},                           // float
    {0, 1}, {0, 2}, {0, 4}, {0, 8},           // uint
    {0, 1}, {0, 2}, {0, 4}, {0, 8},           // int
    {0, 2}, {0, 3}, {0, 5}, {0, 9}, {0, 17},  // fixext
    {1, 0}, {2, 0}, {4, 0},                   // str
    {2, 0}, {4, 0},                           // array
    {2, 0}, {4, 0},                           // map
}};

std::optional<Header> take_header(std::string_view& bytes) {
  if (bytes.empty()) return {};
  const std::uint64_t tag = static_cast<unsigned char>(bytes[0]);
  bytes.remove_prefix(1);
  if (tag < 0x80 || tag >= 0xE0) return Header{};
  if (tag < 0x90) return Header{.items = 2 * (tag - 0x80)};
  if (tag < 0xA0) return Header{.items = tag - 0x90, .is_list = true};
  if (tag < 0xC0) return Header{.bytes = tag - 0xA0};
  const Layout layout = kLayouts.at(tag - 0xC0);
  if (tag == 0xC1 || bytes.size() < layout.length_size) return {};
  std::uint64_t length = 0;
  for (const char byte : bytes.substr(0, layout.length_size)) {
    length = length << 8U | static_cast<unsigned char>(byte);
  }
  bytes.remove_prefix(layout.length_size);
  if (tag >= 0xDE) return Header{.items = 2 * length};
  if (tag >= 0xDC) return Header{.items = length, .is_list = true};
  return Header{.bytes = length + layout.fixed_size};
}

nlohmann::json to_nlohmann(const Json& value) {
  if (const Json::Array* items = value.if_array()) {
    nlohmann::json list = nlohmann::json::array();
    for (const Json& item : *items) list.push_back(to_nlohmann(item));
    return list;
  }
  if (const Json::Object* members = value.if_object()) {
    nlohmann::json map = nlohmann::json::object();
    for (const auto& [key, member] : *members) map[key] = to_nlohmann(member);
    return map;
  }
  if (const std::string* text = value.if_string()) return *text;
  if (const bool* flag = value.if_bool()) return *flag;
  const Json::Number* number = value.if_number();
  if (number == nullptr) return nullptr;
  if (number->text.find_first_of(".eE") == std::string::npos) {
    if (const auto integer = value.to_int()) return *integer;
    if (const auto integer = value.to_uint()) return *integer;
  }
  return value.to_double().value_or(0);
}

Json from_nlohmann(const nlohmann::json& value) {
  if (value.is_structured()) {
    Json result = value.is_array() ? Json::array() : Json::object();
    for (const auto& member : value.items()) {
      if (value.is_array()) {
        result.if_array()->push_back(from_nlohmann(member.value()));
      } else {
        result.if_object()->emplace_back(*from_nlohmann(member.key()).if_string(),
                                         from_nlohmann(member.value()));
      }
    }
    return result;
  }
  if (value.is_binary()) {
    return printable(std::string(value.get_binary().begin(), value.get_binary().end()));
  }
  if (const auto* text = value.get_ptr<const std::string*>()) {
    return is_valid_utf8(*text) ? *text : printable(*text);
  }
  return value.is_number_float() ? Json(value.get<double>()) : Json::parse(value.dump());
}

// nlohmann-json recurses, so deep nesting would overflow the stack.
bool is_shallow(std::string_view item) {
  constexpr std::size_t kMaxDepth = 200;
  std::vector<std::uint64_t> open = {1};
  while (!open.empty() && open.size() <= kMaxDepth) {
    if (open.back()-- == 0) {
      open.pop_back();
      continue;
    }
    const std::optional<Header> header = take_header(item);
    if (!header || header->bytes > item.size()) return false;
    item.remove_prefix(header->bytes);
    open.push_back(header->items);
  }
  return open.empty();
}

}  // namespace

std::optional<std::string_view> take_item(std::string_view& bytes) {
  const std::string_view start = bytes;
  for (std::uint64_t pending = 1; pending > 0; --pending) {
    const std::optional<Header> header = take_header(bytes);
    if (!header || header->bytes > bytes.size() || pending - 1 > bytes.size()) return {};
    bytes.remove_prefix(header->bytes);
    pending += header->items;
  }
  return start.substr(0, start.size() - bytes.size());
}

std::optional<std::uint64_t> take_list_header(std::string_view& bytes) {
  const std::optional<Header> header = take_header(bytes);
  return header && header->is_list ? std::optional(header->items) : std::nullopt;
}

std::string list_header(std::uint32_t count) {
  if (count < 16) return {static_cast<char>(0x90 + count)};
  const bool is_short = count <= UINT16_MAX;
  std::string header(1, is_short ? '\xDC' : '\xDD');
  for (int shift = is_short ? 8 : 24; shift >= 0; shift -= 8) {
    header += static_cast<char>(count >> shift);
  }
  return header;
}

std::string from_json(const Json& value) {
  std::string item;
  nlohmann::json::to_msgpack(to_nlohmann(value), item);
  return item;
}

std::optional<Json> to_json(std::string_view item) {
  if (!is_shallow(item)) return {};
  const auto value = nlohmann::json::from_msgpack(item.begin(), item.end(), true, false);
  return value.is_discarded() ? std::nullopt : std::optional(from_nlohmann(value));
}

}  // namespace blazarr::msgpack
