// What a path or URL, as people type it, stands for.
#pragma once

#include <string>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

struct BLAZARR_API Address {
  enum class Kind : std::uint8_t { kFolder, kZip, kMemory, kHttp, kS3, kGoogle };

  /// Takes a path, which may start with `~` and may lead into a zip file, a `file:` URL in any
  /// spelling, or the URL of a store. A zip file is known by its content, and a new one by `.zip`
  /// or `.ozx`. Throws `UnsupportedError` for any other scheme and for chained URLs, and never
  /// repeats a URL, which may hold secrets.
  static Address parse(std::string_view text);

  bool is_local() const { return kind == Kind::kFolder || kind == Kind::kZip; }

  Kind kind = Kind::kFolder;
  /// The absolute path of a folder or zip file, the name of a memory store, or the whole URL.
  std::string place = {};
  /// The path inside a zip file or memory store.
  std::string inside = {};
};

}  // namespace blazarr
