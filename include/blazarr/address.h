// What a path or URL, as people type it, stands for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "blazarr/common.h"

namespace blazarr {

struct BLAZARR_API Address {
  enum class Kind : std::uint8_t { kFolder, kZip, kMemory, kHttp, kS3, kGoogle, kAzure };

  /// Opens what the address has reached so far as a read-only archive, and goes on inside it.
  struct Step {
    enum class Kind : std::uint8_t { kZip, kIcechunk, kReferences };

    Kind kind = Kind::kZip;
    /// For Icechunk: "branch.NAME", "tag.NAME" or the id of a snapshot. Empty for the main branch.
    std::string version = {};
    std::string inside = {};
  };

  /// Takes a path, a `file:` URL in any spelling, or the URL of a store. Each may begin a URL
  /// pipeline, such as `s3://bucket/a.zip|zip:inner` or `repo|icechunk://tag.v1/inner`.
  ///
  /// A path may start with `~`, and may lead into a zip file, a repository or a file of references.
  /// Those are known by their content, and a new zip file by `.zip` or `.ozx`.
  /// Throws `UnsupportedError` for any other scheme and for fsspec's chains, and never repeats a
  /// URL, which may hold secrets.
  static Address parse(std::string_view text);

  bool is_local() const { return kind == Kind::kFolder || kind == Kind::kZip; }

  Kind kind = Kind::kFolder;
  /// An absolute path, the name of a memory store, or a whole URL.
  std::string place = {};
  /// The path inside a zip file or memory store.
  std::string inside = {};
  std::vector<Step> steps = {};
  /// What a pipeline's `zarr2:` or `zarr3:` asks for.
  std::optional<int> zarr_format = {};
};

}  // namespace blazarr
