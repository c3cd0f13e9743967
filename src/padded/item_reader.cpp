#include "padded/item_reader.h"

#include <algorithm>
#include <chrono>

#include "base/arithmetic.h"
#include "base/text.h"
#include "engine/device.h"
#include "kernel/piece.h"
#include "runtime/background.h"
#include "runtime/buffer.h"

namespace blazarr {
namespace {

std::size_t bytes_of(const Structure& field) { return product(field.shape) * field.dtype.size(); }

void allocate_data(PaddedField& field, std::uint64_t bytes, int device) {
  if (device == kHost) {
    const auto buffer = std::make_shared<Buffer<std::byte>>(bytes);
    field.owner = std::shared_ptr<void>(buffer, buffer->data());
  } else {
    field.owner = std::shared_ptr<std::byte>(device::allocate(device, bytes));
  }
  field.data.data = field.owner.get();
  field.data.device = device;
}

}  // namespace

ThreadStarter thread_starter_for(const ItemSource& source) {
  if (source.runs_user_code) return run_on_new_thread;
  return [](std::function<void()> work) { return run_in_background(std::move(work)); };
}

ItemReader::ItemReader(ItemSource source, ItemScan scan, const PaddedOptions& options)
    : source_(std::move(source)),
      scan_(std::move(scan)),
      device_(options.device),
      working_device_(source_.runs_user_code ? kHost : device_) {
  if (device_ != kHost) device::check_device(device_);
  for (const auto& [name, pad] : options.field_pads) {
    if (std::ranges::count(scan_.fields, name, &Structure::name) > 0) continue;
    throw ArgumentError("there is a pad for '" + name + "', which is not a field");
  }
  for (const Structure& field : scan_.fields) {
    const auto own = options.field_pads.find(field.name);
    padders_.emplace_back(field, own != options.field_pads.end() ? own->second : options.pad);
    if (!padders_.back().constant()) working_device_ = kHost;
  }
}

std::uint64_t ItemReader::padded_bytes() const {
  std::uint64_t bytes = 0;
  for (const Structure& field : scan_.fields) bytes = saturating_add(bytes, bytes_of(field));
  return bytes;
}

PaddedItem ItemReader::read(std::int64_t index) const {
  PaddedItem item = {.fields = allocate({}, working_device_), .outcome = {}};
  item.outcome = read_into(index, item.fields, 0);
  deliver(item.fields);
  return item;
}

PaddedBatch ItemReader::read(std::span<const std::int64_t> indices, int helpers) const {
  PaddedBatch batch = {.fields = allocate({std::ssize(indices)}, working_device_),
                       .outcomes = std::vector<PaddedOutcome>(indices.size())};
  for_each_item(std::ssize(indices), helpers, thread_starter_for(source_), [&](std::int64_t row) {
    batch.outcomes[row] = read_into(indices[row], batch.fields, row);
  });
  deliver(batch.fields);
  return batch;
}

PaddedItem ItemReader::filler() const {
  PaddedItem item = {.fields = allocate({}, device_),
                     .outcome = {.failure = std::make_exception_ptr(Error("this is filler"))}};
  clear(item.fields, 0);
  return item;
}

std::vector<PaddedField> ItemReader::allocate(const Shape& rows, int device) const {
  std::vector<PaddedField> fields;
  for (const Structure& field : scan_.fields) {
    const std::uint64_t bytes = saturating_multiply(bytes_of(field), product(rows));
    if (bytes > INT64_MAX) throw std::bad_alloc();
    Shape shape = rows;
    shape.insert(shape.end(), field.shape.begin(), field.shape.end());
    fields.push_back({.data = {.dtype = field.dtype, .shape = shape},
                      .owner = {},
                      .padding = std::vector<std::int32_t>(product(rows) * field.shape.size())});
    allocate_data(fields.back(), bytes, device);
  }
  return fields;
}

void ItemReader::deliver(std::span<PaddedField> fields) const {
  if (working_device_ == device_) return;
  for (PaddedField& field : fields) {
    const std::size_t bytes = product(field.data.shape) * field.data.dtype.size();
    const std::shared_ptr on_host = field.owner;
    allocate_data(field, bytes, device_);
    device::copy({static_cast<const std::byte*>(on_host.get())},
                 {static_cast<std::byte*>(field.data.data), device_}, bytes);
  }
}

PaddedOutcome ItemReader::read_into(std::int64_t index, std::span<PaddedField> out,
                                    std::int64_t row) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const auto known = scan_.known_failures.find(index);
  const std::exception_ptr failure = known != scan_.known_failures.end()
                                         ? known->second
                                         : failure_of([&] { load(index, out, row); });
  if (failure) clear(out, row);
  return {.failure = failure,
          .seconds = std::chrono::duration<double>(Clock::now() - start).count()};
}

void ItemReader::load(std::int64_t index, std::span<PaddedField> out, std::int64_t row) const {
  std::vector<Shape> loaded(out.size());
  const auto place = [&](std::size_t i, const DataType& dtype, const Shape& shape) {
    const Structure& field = scan_.fields[i];
    check_agreement(index, field, dtype, shape);
    if (!std::ranges::equal(shape, field.shape, std::less_equal<>())) {
      throw MisfitError(index, field.name,
                        "has shape " + format_shape(shape) + ", which is larger than " +
                            format_shape(field.shape) + " in out_structure");
    }
    loaded[i] = shape;
    if (working_device_ != kHost && shape != field.shape) {
      device::fill(working_device_, row_of(out, i, row), padders_[i].constant().value());
    }
    const Dims strides = dense_strides(field.shape, static_cast<std::int64_t>(dtype.size()));
    return View{.data = row_of(out, i, row).data(),
                .dtype = field.dtype,
                .shape = shape,
                .strides = Shape(strides.begin(), strides.end()),
                .device = working_device_};
  };
  source_.load(index, scan_.fields, place);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const Shape& shape = scan_.fields[i].shape;
    if (working_device_ == kHost) padders_[i].apply(row_of(out, i, row).data(), loaded[i]);
    std::ranges::transform(shape, loaded[i], out[i].padding.begin() + row * std::ssize(shape),
                           std::minus<std::int32_t>());
  }
}

void ItemReader::clear(std::span<PaddedField> out, std::int64_t row) const {
  constexpr std::byte kZero{0};
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (out[i].data.device == kHost) {
      std::ranges::fill(row_of(out, i, row), kZero);
    } else {
      device::fill(out[i].data.device, row_of(out, i, row), {&kZero, 1});
    }
  }
}

MutableByteSpan ItemReader::row_of(std::span<PaddedField> out, std::size_t field,
                                   std::int64_t row) const {
  const std::size_t size = bytes_of(scan_.fields[field]);
  return {static_cast<std::byte*>(out[field].data.data) + row * size, size};
}

}  // namespace blazarr
