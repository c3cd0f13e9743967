// Creating and opening arrays and groups, and walking a hierarchy.
#pragma once

#include <filesystem>
#include <variant>

#include "blazarr/array.h"
#include "blazarr/errors.h"

namespace blazarr {

/// A store and a path inside it. A path or URL converts to one, as by `Address::parse`. A zip
/// file is then open for reading, and one that holds just one folder stands for that folder too.
/// `open` and its like also take the bare URL of an Icechunk repository.
struct BLAZARR_API Location {
  // NOLINTBEGIN(google-explicit-constructor): so that `open_array("a.zarr")` works
  Location(std::shared_ptr<Store> in, std::string_view at = {});
  Location(const std::filesystem::path& file, std::string_view at = {});
  Location(const std::string& file) : Location(std::filesystem::path(file)) {}
  Location(const char* file) : Location(std::filesystem::path(file)) {}
  // NOLINTEND(google-explicit-constructor)

  std::shared_ptr<Store> store;
  /// Without leading, trailing or doubled slashes. A part that is `.` or `..` is refused.
  std::string path;
  /// The URL that it was made from, if that may yet turn out to be a repository's.
  std::string url;
};

/// A new array. A codec is a name, such as `"zstd"`, or its JSON in the form of either format.
struct ArrayOptions {
  Shape shape = {};
  DataType dtype = {};
  /// Guessed if left out.
  std::optional<Shape> chunks = {};
  std::optional<Shape> shards = {};
  /// A v3 `chunk_grid`, for chunks that differ in shape. It replaces `shards` if `chunks` is
  /// given, and otherwise `chunks`.
  Json chunk_grid = {};
  /// As metadata spells it. If left out: zero, false, the empty string or NaT.
  std::optional<Json> fill_value = {};
  /// Array-to-array codecs.
  std::vector<Json> filters = {};
  /// The array-to-bytes codec. If null, the one that suits `dtype`.
  Json serializer = {};
  /// If left out: zstd, with its checksum. `{"fast"}` is blosc's LZ4 and a CRC-32C.
  std::optional<std::vector<Json>> compressors = {};
  /// Whether chunks are stored in Fortran order.
  bool fortran_order = false;
  /// Whether a shard's index comes before its chunks.
  bool index_first = false;
  /// A v3 `chunk_key_encoding`. In v2, only its separator counts.
  Json chunk_key_encoding = {};
  std::vector<std::optional<std::string>> dimension_names = {};
  Json attributes = {};
  /// If left out: that of the hierarchy it joins, or else 3.
  std::optional<int> zarr_format = {};
  /// Erases the array or group that is there. Other files are never erased, and a folder that has
  /// nothing else is refused with a `StoreError` of `EEXIST`.
  bool overwrite = false;
};

struct GroupOptions {
  Json attributes = {};
  std::optional<int> zarr_format = {};
  bool overwrite = false;
};

struct OpenOptions {
  bool writable = false;
  /// If left out: 3 where both are there.
  std::optional<int> zarr_format = {};
  /// Whether a group loads its consolidated metadata. If left out: where it has any. That metadata
  /// may be stale, so only a group that is not writable lists and opens its members from it.
  std::optional<bool> use_consolidated = {};
};

class Group;
struct Member;
using Node = std::variant<Array, Group>;

/// A handle to a stored group. Copies share it, and it is thread-safe. Names may be paths.
class BLAZARR_API Group {
 public:
  class State;

  int zarr_format() const;
  /// The `zarr.json` or `.zgroup` document. In either format, it has a `consolidated_metadata`
  /// field if consolidated metadata was loaded.
  Json metadata() const;
  Json attributes() const;
  const std::shared_ptr<Store>& store() const;
  const std::string& path() const;
  bool read_only() const;

  /// The kind of the member called `name`, if there is one. The member need not be readable.
  std::optional<NodeKind> kind_of(std::string_view name) const;
  Node open(std::string_view name) const;
  Array open_array(std::string_view name) const;
  Group open_group(std::string_view name) const;

  /// Sorted by name. `max_depth` is how many levels of subgroups to enter; all, if absent.
  std::vector<Member> members(std::optional<int> max_depth = 0) const;

  Array create_array(std::string_view name, const ArrayOptions& options) const;
  Group create_group(std::string_view name, const GroupOptions& options = {}) const;
  /// Erases a member, with the arrays and groups in it. Other files stay.
  void erase(std::string_view name) const;

  /// As `Array::update_attributes`.
  void update_attributes(const std::function<void(Json&)>& edit) const;
  /// A new handle to this group, whose members read through `cache`.
  Group with_cache(Cache cache) const;
  const std::optional<Cache>& cache() const;

  /// Loads the metadata again, and forgets its members' cached chunks.
  void refresh() const;

 private:
  friend detail::Handles;
  explicit Group(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

struct Member {
  /// Relative to the group that was listed.
  std::string name = {};
  NodeKind kind = NodeKind::kArray;
  /// Absent if the member cannot be opened; `error` then says why.
  std::optional<Node> node = {};
  std::exception_ptr error = {};
};

/// These throw `NodeNotFoundError`, or `NodeExistsError` on finding the other kind.
BLAZARR_API Node open(const Location& location, const OpenOptions& options = {});
BLAZARR_API Array open_array(const Location& location, const OpenOptions& options = {});
BLAZARR_API Group open_group(const Location& location, const OpenOptions& options = {});

/// These also create the groups above `location.path`, and throw `NodeExistsError`.
BLAZARR_API Array create_array(const Location& location, const ArrayOptions& options);
BLAZARR_API Group create_group(const Location& location, const GroupOptions& options = {});

/// Stores the metadata of all that is below a group in one document, so that all of it opens with
/// one read. Later changes update that document, also those made through a member's own path.
BLAZARR_API Group consolidate_metadata(const Location& location,
                                       std::optional<int> zarr_format = {});

}  // namespace blazarr
