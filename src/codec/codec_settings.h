// Reads a codec's settings, and accepts odd but unambiguous forms such as numbers in strings.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "blazarr/codec.h"

namespace blazarr {

// A setting that is absent or null gives `fallback`, and is an error if there is none. Errors are
// `MetadataError`s that name the setting; the chain adds the codec's name.
class CodecSettings {
 public:
  explicit CodecSettings(const CodecContext& context) : configuration_(context.configuration) {}

  // Null if absent or null.
  const Json* find(std::string_view name) const;
  const Json& require(std::string_view name) const;

  std::int64_t integer(std::string_view name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> fallback = {}) const;
  Shape integers(std::string_view name, std::int64_t least, std::int64_t most) const;
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  bool flag(std::string_view name, std::optional<bool> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // The position of the setting's value in `choices`.
  std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices,
                     std::optional<std::size_t> fallback = {}) const;

  [[noreturn]] void refuse(std::string_view name, std::string_view expected) const;

 private:
  const Json& configuration_;
};

}  // namespace blazarr
