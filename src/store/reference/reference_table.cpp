#include "store/reference/reference_table.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <map>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/base64.h"
#include "base/json_limits.h"
#include "blazarr/errors.h"
#include "blazarr/json.h"
#include "runtime/parallel.h"
#include "store/range/sorted_keys.h"

namespace blazarr {
namespace {

using Entry = ReferenceTable::Entry;
using Templates = std::map<std::string, std::string, std::less<>>;

constexpr std::size_t kMostNameBytes = 8 * kKiB;
constexpr std::string_view kHowToExpand =
    "Save `{'version': 1, 'refs': fsspec.filesystem('reference', fo=...).references}` as JSON";

std::string with_templates(std::string_view rest, const Templates& templates) {
  std::string filled;
  for (std::size_t open = 0;
       (open = rest.find("{{")) != std::string_view::npos && filled.size() <= kMostNameBytes;) {
    const std::size_t close = rest.find("}}", open);
    const auto found = close == std::string_view::npos
                           ? templates.end()
                           : templates.find(trimmed(rest.substr(open + 2, close - open - 2)));
    if (found == templates.end() || found->second.find("{{") != std::string::npos) {
      throw UnsupportedError(fmt::format(
          "a template is not just the name of a text in `templates`. {}", kHowToExpand));
    }
    filled.append(rest.substr(0, open)).append(found->second);
    rest.remove_prefix(close + 2);
  }
  if (filled.append(rest).size() > kMostNameBytes)
    throw LimitError("a reference's URL has over 8 KiB");
  return filled;
}

// Receives nlohmann-json's SAX events. A tree of a million references would take ten times the
// memory.
class TableBuilder {
 public:
  ReferenceTable finish() && {
    for (std::string& location : table_.locations) {
      if (version_ == 1) location = with_templates(location, templates_);
    }
    sort_by_key(
        table_.entries, [&](const Entry& entry) { return table_.key_of(entry); },
        &Entry::key_start);
    return std::move(table_);
  }

  bool null() { return add_literal("null"); }
  bool boolean(bool value) { return add_literal(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return add_literal(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) { return add_literal(text); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }

  bool number_unsigned(std::uint64_t value) {
    if (place_ == Place::kTop && key_ == "version") {
      if (value != 1) throw UnsupportedError(fmt::format("references of version {}", value));
      version_ = 1;
    } else if (place_ == Place::kRange && (fields_ == 1 || fields_ == 2) && value <= INT64_MAX) {
      (fields_++ == 1 ? entry_.range.offset : entry_.range.size) = value;
    } else if (place_ == Place::kTop && key_ == "record_size") {
      throw UnsupportedError(std::string(kParquetReferences));
    } else {
      add_literal(std::to_string(value));
    }
    return true;
  }

  bool string(const std::string& value) {
    if (place_ == Place::kDocument) return add_literal(Json(value).dump());
    if (place_ == Place::kTemplates) {
      templates_[key_] = value;
    } else if (place_ == Place::kRange && fields_++ == 0) {
      const auto [found, is_new] = numbers_.try_emplace(value, table_.locations.size());
      if (is_new) table_.locations.push_back(value);
      entry_ = {.location = found->second, .range = {0, Entry::kWholeFile}};
    } else if (!takes_value()) {
      refuse();
    } else if (value.starts_with("base64:")) {
      const std::optional<std::string> bytes = from_base64(std::string_view(value).substr(7));
      if (!bytes) throw MetadataError("an inline value is not base64", {}, key_);
      add_inline(*bytes);
    } else {
      add_inline(value);
    }
    return true;
  }

  bool key(const std::string& name) {
    if (place_ != Place::kDocument) {
      key_ = name;
    } else {
      add_literal(Json(name).dump() + ':');
    }
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    if (place_ == Place::kOutside) {
      place_ = Place::kTop;
    } else if (place_ == Place::kTop && (key_ == "refs" || key_ == "templates")) {
      place_ = key_ == "refs" ? Place::kRefs : Place::kTemplates;
    } else {
      if (takes_value()) outer_ = std::exchange(place_, Place::kDocument);
      open("{");
    }
    return true;
  }

  bool end_object() {
    if (place_ != Place::kDocument) {
      place_ = Place::kTop;
      return true;
    }
    document_ += '}';
    if (--depth_ > 0) return true;
    add_inline(std::exchange(document_, {}));
    place_ = outer_;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (!takes_value()) return open("[");
    fields_ = 0;
    outer_ = std::exchange(
        place_, place_ == Place::kTop && key_ == "gen" ? Place::kGenerators : Place::kRange);
    return true;
  }

  bool end_array() {
    if (place_ == Place::kDocument) {
      document_ += ']';
      --depth_;
      return true;
    }
    if (place_ == Place::kRange && fields_ != 1 && fields_ != 3) refuse();
    // fsspec takes [url, 0, 0] for the whole file.
    if (entry_.range == ByteRange()) entry_.range.size = Entry::kWholeFile;
    if (place_ == Place::kRange) add(entry_);
    place_ = outer_;
    return true;
  }

  [[noreturn]] static bool parse_error(std::size_t position, const std::string& /*token*/,
                                       const std::exception& /*error*/) {
    throw MetadataError(fmt::format("the references are not valid JSON at byte {}", position));
  }

 private:
  // In version 0 the references are at the top. A document is a value that is given as JSON.
  enum class Place : std::uint8_t {
    kOutside,
    kTop,
    kRefs,
    kTemplates,
    kGenerators,
    kRange,
    kDocument
  };

  bool takes_value() const { return place_ == Place::kTop || place_ == Place::kRefs; }

  [[noreturn]] void refuse() const {
    if (place_ == Place::kOutside) throw MetadataError("the references are not a JSON object");
    if (place_ == Place::kGenerators) {
      throw UnsupportedError(fmt::format("references that `gen` generates. {}", kHowToExpand));
    }
    throw MetadataError("a reference is not text, [url] or [url, offset, length]", {}, key_);
  }

  bool add_literal(std::string_view text) {
    if (place_ != Place::kDocument) refuse();
    if (!document_.empty() &&
        std::string_view("{[:").find(document_.back()) == std::string_view::npos)
      document_ += ',';
    document_ += text;
    return true;
  }

  bool open(std::string_view bracket) {
    check_json_depth(++depth_);
    return add_literal(bracket);
  }

  void add_inline(std::string_view bytes) {
    const ByteRange range = {table_.text.size(), bytes.size()};
    table_.text += bytes;
    add({.range = range});
  }

  void add(Entry entry) {
    // VirtualiZarr gives a scalar's one chunk an empty name.
    if (key_.size() > 1 && key_.ends_with('/')) key_ += '0';
    std::string_view name = key_;
    while (name.starts_with('/')) name.remove_prefix(1);
    if (name.size() > kMostNameBytes) throw LimitError("a reference's key has over 8 KiB");
    if (!is_valid_key(name)) throw MetadataError("a key has an empty, '.' or '..' part", {}, key_);
    entry.key_start = table_.text.size();
    entry.key_size = name.size();
    table_.text += name;
    table_.entries.push_back(entry);
    if (table_.entries.size() % 4096 == 0) checkpoint();
  }

  ReferenceTable table_;
  Templates templates_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  int version_ = 0;
  Place place_ = Place::kOutside;
  Place outer_ = Place::kOutside;
  std::string key_;
  // The range or the document that is being read.
  Entry entry_;
  int fields_ = 0;
  std::string document_;
  std::size_t depth_ = 0;
};

}  // namespace

ReferenceTable ReferenceTable::parse(std::string_view json) {
  if (json.starts_with("PAR1")) throw UnsupportedError(std::string(kParquetReferences));
  TableBuilder builder;
  nlohmann::json::sax_parse(json.begin(), json.end(), &builder);
  // nlohmann-json takes a NUL for the end of the text.
  if (json.find('\0') != std::string_view::npos)
    throw MetadataError("the references have a NUL byte");
  return std::move(builder).finish();
}

}  // namespace blazarr
