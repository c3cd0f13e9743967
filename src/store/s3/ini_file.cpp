#include "store/s3/ini_file.h"

#include "base/ascii.h"
#include "os/paths.h"

namespace blazarr::remote {
namespace {

bool is_title_of(std::string_view title, std::string_view kind, std::string_view name) {
  if (title == name && (kind.empty() || (kind == "profile" && name == "default"))) return true;
  if (kind.empty() || title.substr(0, title.find_first_of(" \t")) != kind) return false;
  title = trimmed(title.substr(kind.size()));
  const bool is_quoted =
      title.size() >= 2 && title.front() == title.back() && (title[0] == '"' || title[0] == '\'');
  return (is_quoted ? title.substr(1, title.size() - 2) : title) == name;
}

std::pair<std::string, std::string> parse_setting(std::string_view line) {
  const std::size_t end = std::min(line.find_first_of("=:"), line.size());
  return {lower_case(trimmed(line.substr(0, end))),
          std::string(trimmed(line.substr(std::min(end + 1, line.size()))))};
}

}  // namespace

std::optional<ConfigSection> read_section(const std::string& file, std::string_view kind,
                                          std::string_view name) {
  std::optional<ConfigSection> wanted;
  // Every section inherits the settings of `[DEFAULT]`.
  ConfigSection inherited;
  ConfigSection* section = nullptr;
  // A setting without a value is followed by nested settings, which are indented further.
  std::string outer;
  std::size_t outer_indent = std::string::npos;
  const std::string contents = read_file(file, SIZE_MAX).value_or("");
  for (std::string_view lines = contents; !lines.empty();) {
    const std::string_view line = take_until(lines, '\n');
    std::string_view text = trimmed(line);
    if (text.empty() || text.starts_with('#') || text.starts_with(';')) continue;
    const std::size_t indent = line.find(text);
    const bool is_nested = indent > outer_indent;
    if (!is_nested) outer_indent = std::string::npos;
    if (!is_nested && text.starts_with('[')) {
      const std::string_view title = trimmed(take_until(text, ']').substr(1));
      section = title == "DEFAULT" ? &inherited : nullptr;
      if (is_title_of(title, kind, name)) section = &wanted.emplace();
      continue;
    }
    auto [key, value] = parse_setting(text);
    if (is_nested) {
      key.insert(0, outer + '.');
    } else if (value.empty()) {
      outer = key;
      outer_indent = indent;
    }
    if (section != nullptr) (*section)[key] = std::move(value);
  }
  if (wanted) wanted->merge(inherited);
  return wanted;
}

}  // namespace blazarr::remote
