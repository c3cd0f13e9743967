// What the Python module needs beyond the public API. It is not installed, and knows no Python.
#pragma once

#include <atomic>

// IWYU pragma: begin_exports
#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "base/inline_vector.h"
#include "blazarr/blazarr.h"
#include "os/fork.h"
// IWYU pragma: end_exports

namespace blazarr::binding {

// ---- Settings, memory and threads (runtime.cpp)

// The names are "checked", "always" and "never". Any other throws `ArgumentError`.
GpuDecode parse_gpu_decode(std::string_view name);
std::string_view name_of(GpuDecode choice);

// Memory for a large result, which is reused once it is dropped. Null if malloc would do better.
std::shared_ptr<void> allocate_output(std::size_t size);
// Waits until the memory budget can hold values that are queued for a write in the background.
// They count against the budget until the result is dropped.
std::shared_ptr<void> reserve_backlog(const ConstView& values);

// Runs `work`, and keeps its reads and writes away from the CPU pool.
void run_on_this_thread(FunctionRef<void()> work);
// Runs `work`, whose reads and writes throw `CancelledError` once `cancelled` is set.
void run_cancellable(const std::atomic<bool>& cancelled, FunctionRef<void()> work);
// Tells profiles that a read or write was left to another library.
void count_fallback();

// Sets the function that is asked for the codecs that are neither registered nor built in.
void set_codec_resolver(std::optional<CodecDefinition> (*resolver)(std::string_view name));

// ---- Arrays and groups (nodes.cpp)

// The absolute path that a path or `file:` URL stands for. Other URLs throw `UnsupportedError`.
std::string local_path(std::string_view text);
// The folder at a URL, whatever its name.
std::shared_ptr<Store> remote_store(std::string_view url, const RemoteOptions& options);
// The true path of a node in a zip file, which stands for its top folder if it has nothing else.
std::string inside_top_folder(const Location& location);
// The format of the nearest group above `location`. Throws unless a node may be written there.
std::optional<int> hierarchy_format(const Location& location);
// The group's format. Throws `StoreError` if the stored group would not show such a member.
int format_for_members(const Group& group);
// Erases the array or group at `location`. Other files stay.
void erase_node(const Location& location);

// Opens an array whose `zarr.json` or `.zarray` the caller has already read.
Array open_with_document(const Location& location, bool writable, int zarr_format, Json document);
// The array's document, with other tools' spellings replaced by those of the specification.
Json standard_metadata(const Array& array);
// The name of each axis. An array that has none, as in format 2, has those of xarray's attribute.
std::vector<std::optional<std::string>> names_of_axes(const Array& array);
// Whether the fill value of a view may still stand for no value.
bool fill_can_mask(const Array& view);
// The type of the values that `Array::interpolate` blends.
DataType interpolated_type(const Array& array);
// A hash of the stored document and its time of writing, as this handle last saw them.
std::uint64_t revision_of(const Array& array);
// How many of the array's chunks, or of its shards if there are any, are in the store.
std::int64_t count_stored(const Array& array);
// Gives `options`, which were taken from `document`, what xarray needs in the other format.
void translate_for_xarray(ArrayOptions& options, Json document, int source_format);

// Reads as `Region::read` does. Returns the grid positions of the chunks, or of the shards if there
// are any, in which nothing of the region is stored.
std::vector<Shape> read_noting_absent(const Region& region, const View& out, StringPool* strings);

// A node is built at `staging`, and takes the place of the old one at `commit`.
struct Overwrite {
  Location staging;
  std::function<void()> commit;
  std::function<void()> discard;
};
// Returns nothing if `target` holds no node that could be lost.
std::optional<Overwrite> begin_overwrite(const Location& target, NodeKind kind);

// Carries out tasks [begin, end) of the copy called `run`, and returns once they are done.
using RunCopyTasks =
    std::function<void(const std::string& run, std::int64_t begin, std::int64_t end)>;
// An array may be a view.
using CopyFrom = std::variant<Location, Array>;
using CopyOrPyramid = std::variant<CopyOptions, PyramidOptions>;
// With `spread`, other processes help, to which it hands the tasks.
void run_copy(const CopyFrom& source, const Location& target, const CopyOrPyramid& options,
              int workers, RunCopyTasks spread);
// Makes this process a worker of the copy that has the same arguments.
RunCopyTasks join_copy(const CopyFrom& source, const Location& target,
                       const CopyOrPyramid& options);

// ---- Stores of zarr-python (foreign_store.cpp)

// The requests that such a store answers. Those that read return nothing for an absent key.
class ForeignStore {
 public:
  struct Bytes {
    std::shared_ptr<void> owner;
    ByteSpan bytes;
  };
  struct Opened {
    std::uint64_t size = 0;
    // The range that was asked for, or else the whole value.
    Bytes part;
  };

  virtual ~ForeignStore() = default;

  virtual const std::string& name() const = 0;
  virtual std::optional<Bytes> get(std::string_view key) const = 0;
  // In these two, a negative `start` counts from the end, and `end` is then not used.
  virtual std::optional<Bytes> get_range(std::string_view key, std::int64_t start,
                                         std::int64_t end) const = 0;
  virtual std::optional<Opened> open(std::string_view key, std::int64_t start,
                                     std::int64_t end) const = 0;
  virtual void put(std::string_view key, ByteSpan value) const = 0;
  virtual void erase(std::string_view key) const = 0;
  virtual void erase_folder(std::string_view folder) const = 0;
  virtual std::vector<std::string> list_below(std::string_view folder) const = 0;
  virtual FolderListing list_folder(std::string_view folder) const = 0;
};

// Caches take stores with the same `serial_number` for one.
std::shared_ptr<Store> adapt_store(std::shared_ptr<const ForeignStore> foreign,
                                   std::uint64_t serial_number, int concurrency,
                                   Store::Holds holds);

// A read-only store that cannot list, whose values `get` makes when they are asked for.
using MakeValue = std::function<std::optional<ForeignStore::Bytes>(std::string_view key)>;
std::shared_ptr<Store> computed_store(std::string name, MakeValue get);

// ---- Stream writers (stream.cpp)

// Makes a writer in which each array has its own `WriteOptions`.
std::unique_ptr<StreamWriter> make_stream_writer(
    const std::map<std::string, std::pair<Array, WriteOptions>>& arrays,
    const StreamOptions& options);
// Throws `ArgumentError` for an unknown name.
const Array& array_of(const StreamWriter& writer, std::string_view name);

// The fast path for rows of one array. It must not outlive its writer.
struct RowSink {
  std::string name;
  DataType dtype;
  Shape row_shape;
  // The names that pick the lane axes and, last, the row axis. An axis may have none.
  std::vector<std::optional<std::string>> axis_names;
  // Pushes a row of `dtype` in C order. `position` has an index for each of `axis_names`, or -1 if
  // none was given. Returns false, with nothing done, if the push would wait, do I/O or throw.
  std::function<bool(DimsView position, const void* row)> try_push;
};
// One for each array that can take rows.
std::vector<RowSink> row_sinks(const StreamWriter& writer);

// ---- Padded readers (padded.cpp)

// Items that a user's code loads. An `Error` from either function makes the item invalid.
struct ItemLoader {
  // Takes a field's number, type and shape, and returns the memory for its values.
  using Place = FunctionRef<View(std::size_t, const DataType&, const Shape&)>;

  std::int64_t count = 0;
  std::function<std::vector<Structure>(std::int64_t index)> probe;
  std::function<void(std::int64_t index, std::span<const Structure> fields, Place place)> load;
};
// Throws an `ArgumentError` that fails the whole read, and not just the item.
[[noreturn]] void throw_misfit(std::int64_t index, std::string_view field, std::string_view what);

// A reader is made in two steps, so that the pads can be chosen once the fields' types are known.
struct ProbedItems {
  std::vector<Structure> fields;
  std::function<PaddedReader(const PaddedOptions&)> make_reader;
};
using Items = std::variant<std::vector<PaddedInput>, ItemLoader>;
ProbedItems probe_items(Items items, const PaddedOptions& options);
// Waits for the reading ahead of all readers, and lets no more begin.
void finish_prefetching();

// ---- Loaders (loader.cpp)

// Stops the work of all loaders, and waits for that.
void finish_loading();

// ---- GPUs (gpu.cpp)

// Stops reads and writes from waiting for the default stream. The caller uses `await_view` instead.
void leave_waiting_to_caller();
// Returns `device`, or the current device if that is negative. Throws if there is no such GPU.
int checked_device(int device);
// Returns nothing for memory that no device can reach.
std::optional<int> device_of(const void* address);
// Throws unless elements of this type can be in a device's memory.
void check_device_type(const DataType& dtype);
// Checks a view of a device's memory, and then waits for the CUDA stream, if one is given.
void await_view(const ConstView& view, std::optional<std::uintptr_t> stream);

// These copy elements into C order without gaps. At least one side is on a device.
void copy_elements(const ConstView& from, void* to, int to_device);
void download_as_float(const ConstView& from, float* to);
std::shared_ptr<void> clone_on_device(const ConstView& from);

// The result of one of nvCOMP's codecs, which is on the GPU until it is copied.
struct CodedBytes {
  std::size_t size = 0;
  std::function<void(void* to, int to_device)> copy_to;
};
CodedBytes code_container(std::string_view codec_id, int gpu, bool encodes, ByteSpan input,
                          int input_device);

}  // namespace blazarr::binding
