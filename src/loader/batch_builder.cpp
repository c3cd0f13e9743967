#include "loader/batch_builder.h"

#include <utility>

#include "base/arithmetic.h"
#include "engine/device.h"
#include "kernel/convert.h"
#include "kernel/copy.h"
#include "kernel/copy_rows.h"
#include "loader/csr_checks.h"
#include "runtime/parallel.h"

namespace blazarr::loader {
namespace {

BatchArray new_array(const DataType& dtype, Shape shape) {
  const auto buffer =
      std::make_shared<Buffer<std::byte>>(saturating_multiply(product(shape), dtype.size()));
  return {.view = {.data = buffer->data(), .dtype = dtype, .shape = std::move(shape)},
          .owner = buffer};
}

std::byte* element_of(const BatchArray& array, std::int64_t number) {
  return static_cast<std::byte*>(array.view.data) + number * array.view.dtype.size();
}

// Moves a list to memory for `capacity` elements.
void reserve_list(BatchArray& list, std::int64_t capacity) {
  BatchArray larger = new_array(list.view.dtype, {capacity});
  copy_bytes({element_of(list, 0), element_of(list, list.view.shape[0])}, element_of(larger, 0));
  larger.view.shape = list.view.shape;
  list = std::move(larger);
}

class BatchBuilder {
 public:
  BatchBuilder(const Tiling& tiling, ShuffleBuffer& buffer, std::int64_t size)
      : tiling_(tiling),
        dataset_(tiling.dataset()),
        buffer_(buffer),
        size_(size),
        matrices_(dataset_.types.size()) {
    const auto int64 = DataType::of<std::int64_t>();
    const Shape& window = dataset_.options.window;
    batch_.index = new_array(int64, window.empty() ? Shape{size} : Shape{size, std::ssize(window)});
    batch_.item = new_array(int64, {size});
    for (const FieldType& type : dataset_.types) {
      if (type.columns) {
        batch_.fields.push_back({.values = new_array(type.value_type, {0}),
                                 .indices = new_array(type.index_type, {0}),
                                 .indptr = new_array(type.index_type, {size + 1}),
                                 .columns = type.columns});
        continue;
      }
      Shape shape = {size};
      shape.insert(shape.end(), window.begin(), window.end());
      shape.insert(shape.end(), type.trailing.begin(), type.trailing.end());
      batch_.fields.push_back({.values = new_array(type.dtype, shape)});
      sample_bytes_ += product(dataset_.window) * type.position_bytes;
    }
  }

  LoaderBatch build() {
    // A batch may span several rounds, and each is copied while its cohorts are there.
    for (std::int64_t count = 0; done_ < size_; done_ += count) {
      count = buffer_.take(size_ - done_);
      for (std::size_t field = 0; field < matrices_.size(); ++field) {
        if (dataset_.types[field].columns) matrices_[field].rows.resize(count);
      }
      for_each_sample(count, sample_bytes_, [&](std::int64_t i) { add(i, buffer_.sample(i)); });
      for (std::size_t field = 0; field < matrices_.size(); ++field) {
        if (dataset_.types[field].columns)
          copy_rows(dataset_.types[field], batch_.fields[field], matrices_[field]);
      }
    }
    if (dataset_.options.device != kHost) {
      for (BatchField& field : batch_.fields) upload(field.values);
    }
    return std::move(batch_);
  }

 private:
  struct Row {
    const std::byte* values;
    const std::byte* indices;
    std::int64_t count;
    // Its first entry in the batch.
    std::int64_t start;
  };

  struct Matrix {
    // Those of the current round.
    std::vector<Row> rows;
    std::int64_t capacity = 0;
  };

  static void for_each_sample(std::int64_t count, std::uint64_t bytes_each,
                              FunctionRef<void(std::int64_t)> work) {
    // Finding a sample takes about as long as copying this many bytes.
    constexpr std::uint64_t kOverhead = 1024;
    const auto grain =
        static_cast<std::int64_t>(ceil_divide<std::uint64_t>(256 * kKiB, bytes_each + kOverhead));
    parallel_for(count, {.max_grain = grain, .min_grain = grain},
                 [&](std::int64_t begin, std::int64_t end) {
                   const trace::Span span(trace::Stage::kCopy);
                   for (std::int64_t i = begin; i < end; ++i) work(i);
                 });
  }

  void add(std::int64_t number, const Sample& sample) {
    const std::int64_t place = done_ + number;
    store_le(element_of(batch_.item, place), sample.tile.item);
    copy_bytes(std::as_bytes(DimsView(sample.corner)),
               element_of(batch_.index, place * std::ssize(sample.corner)));
    for (std::size_t field = 0; field < matrices_.size(); ++field) {
      const FieldType& type = dataset_.types[field];
      const HeldField& held = sample.held->field(sample.part, field);
      if (type.columns) {
        const std::int64_t row = sample.corner[0] - sample.tile.first[0];
        const CsrRows rows = {sample.tile.first[0], sample.tile.corners[0], held.data};
        const std::int64_t before = rows.start(row) - rows.start(0);
        matrices_[field].rows[number] = {
            .values = held.values + before * type.value_type.size(),
            .indices = held.indices + before * type.held_index_type.size(),
            .count = rows.start(row + 1) - rows.start(row),
            .start = 0};
        continue;
      }
      const std::size_t bytes = product(dataset_.window) * type.position_bytes;
      std::byte* const to = element_of(batch_.fields[field].values, 0) + place * bytes;
      if (tiling_.is_resident(field)) {
        const std::byte* const whole = buffer_.residents().field(sample.tile.item, field).data;
        copy_window(type, tiling_.whole_item(sample.tile.item), whole, sample.corner, to);
      } else if (sample.place) {
        copy_sample({held.data + *sample.place * bytes, bytes}, to);
      } else {
        copy_window(type, sample.tile, held.data, sample.corner, to);
      }
    }
  }

  void copy_sample(ByteSpan from, std::byte* to) const {
    // So large a batch has left the cache before it is used, and would push out the decoder's data.
    const bool is_large = size_ * sample_bytes_ >= 8 * kMiB && from.size() >= 4 * kKiB;
    is_large ? copy_past_cache(from, to) : copy_bytes(from, to);
  }

  void copy_window(const FieldType& type, const Tile& tile, const std::byte* box, DimsView corner,
                   std::byte* to) const {
    const auto bytes = static_cast<std::int64_t>(type.position_bytes);
    if (bytes == 0) return;
    const Dims strides = dense_strides(tiling_.extent(tile), bytes);
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      box += (corner[axis] - tile.first[axis] * dataset_.stride[axis]) * strides[axis];
    }
    if (corner.size() == 1) return copy_sample({box, box + dataset_.window[0] * bytes}, to);
    copy_to_user(box_piece(dataset_.window, strides, dense_strides(dataset_.window, bytes), bytes),
                 box, to);
  }

  void copy_rows(const FieldType& type, BatchField& field, Matrix& matrix) const {
    const bool is_narrow = field.indptr.view.dtype.size() == sizeof(std::int32_t);
    const std::int64_t before = field.values.view.shape[0];
    std::int64_t end = before;
    std::int64_t place = done_;
    const auto note_start = [&] {
      if (is_narrow && end > INT32_MAX)
        throw LimitError("a batch of this CSR matrix has over 2^31 entries");
      std::byte* const to = element_of(field.indptr, place++);
      is_narrow ? store_le(to, static_cast<std::int32_t>(end)) : store_le(to, end);
    };
    note_start();
    for (Row& row : matrix.rows) {
      row.start = std::exchange(end, end + row.count);
      note_start();
    }
    if (end > matrix.capacity) {
      // A guess that is the same for most batches lets them reuse each other's memory.
      const std::int64_t rows = place - 1;
      const std::int64_t usual = (type.mean_entries + type.mean_entries / 16 + 1) * size_;
      matrix.capacity = end <= usual && matrix.capacity == 0
                            ? usual
                            : end + ceil_divide(end + end / 8, rows) * (size_ - rows);
      reserve_list(field.values, matrix.capacity);
      reserve_list(field.indices, matrix.capacity);
    }
    field.values.view.shape[0] = field.indices.view.shape[0] = end;
    const std::size_t value_size = field.values.view.dtype.size();
    const std::size_t index_size = type.held_index_type.size();
    const Conversion widen(type.held_index_type, type.index_type);
    const std::int64_t count = std::ssize(matrix.rows);
    for_each_sample(count, (end - before) / count * (value_size + index_size), [&](std::int64_t i) {
      const Row& row = matrix.rows[i];
      copy_bytes({row.values, row.count * value_size}, element_of(field.values, row.start));
      widen.apply({row.indices, row.count * index_size}, element_of(field.indices, row.start));
    });
  }

  void upload(BatchArray& array) const {
    const int gpu = dataset_.options.device;
    const std::size_t bytes = product(array.view.shape) * array.view.dtype.size();
    const std::shared_ptr<std::byte> block = device::allocate(gpu, bytes);
    device::copy({element_of(array, 0)}, {block.get(), gpu}, bytes);
    array.view.data = block.get();
    array.view.device = gpu;
    array.owner = block;
  }

  const Tiling& tiling_;
  const Dataset& dataset_;
  ShuffleBuffer& buffer_;
  std::int64_t size_;
  std::int64_t done_ = 0;
  std::uint64_t sample_bytes_ = 0;
  // One for each field, used only for CSR matrices.
  std::vector<Matrix> matrices_;
  LoaderBatch batch_;
};

}  // namespace

LoaderBatch build_batch(const Tiling& tiling, ShuffleBuffer& buffer, std::int64_t size) {
  return BatchBuilder(tiling, buffer, size).build();
}

}  // namespace blazarr::loader
