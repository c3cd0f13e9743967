#include "engine/freshness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <thread>

#include "base/hash.h"
#include "base/text.h"
#include "engine/same_decoding.h"
#include "engine/stored_array.h"
#include "format/array_document.h"
#include "format/cf_attributes.h"
#include "runtime/parallel.h"

namespace blazarr {
namespace {

constexpr std::string_view kRemedy = "call refresh() or open it again";

// Whether the piece has an element at `length` or beyond, along `axis`.
bool reaches(const Layout& layout, const Placement& placement, std::size_t axis,
             std::int64_t length) {
  const std::int64_t first_outside = length - layout.chunks[axis].start(placement.position[axis]);
  const std::int64_t edge = placement.shape[axis];
  if (first_outside <= 0 || first_outside >= edge) return first_outside <= 0;
  const std::int64_t stride = dense_strides(
      placement.shape, static_cast<std::int64_t>(layout.item_size), layout.axis_order)[axis];
  bool found = false;
  placement.piece.for_each_run([&](std::int64_t offset, std::int64_t /*user_offset*/) {
    const std::int64_t first = offset / stride;
    const std::int64_t last = (offset + placement.piece.run - 1) / stride;
    found |= first / edge != last / edge || last % edge >= first_outside;
  });
  return found;
}

bool reaches_past(const Layout& layout, const Plan& plan, const Shape& shape) {
  for (std::int64_t number = 0; number < plan.object_count(); ++number, checkpoint()) {
    const Plan::Object object = plan.object(number);
    for (std::int64_t piece = 0; piece < object.piece_count(); ++piece) {
      Placement placement;
      object.place(piece, placement);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] < layout.shape[axis] && reaches(layout, placement, axis, shape[axis])) {
          return true;
        }
      }
    }
  }
  return false;
}

}  // namespace

std::string Freshness::key() const {
  return array_.key_of(document_key(array_.metadata().zarr_format, NodeKind::kArray));
}

bool Freshness::can_peek() const {
  std::optional<bool> known = can_peek_.load(std::memory_order_relaxed);
  if (!known) can_peek_ = known = array_.store().peek_version(key()).has_value();
  return *known;
}

void Freshness::check(const Plan* plan) const {
  if (source_.origin && can_peek_.load(std::memory_order_relaxed) != false) {
    const std::optional<std::uint64_t> version = array_.store().peek_version(key());
    if (version.value_or(0) != 0 && version == source_.origin->version.load()) return;
    if (!version) can_peek_ = false;
  }
  reread(plan);
}

void Freshness::check_if_free(const Plan& plan) const {
  if (source_.origin && can_peek()) check(&plan);
}

void Freshness::check_packing(const Converter* view) const {
  if (view == nullptr || !view->packing() || !source_.origin) return;
  const std::uint64_t now = revision();
  if (now == source_.origin->first_revision || now == same_packing_at_) return;
  const bool is_v2 = array_.metadata().zarr_format == 2;
  const std::string name = array_.key_of(is_v2 ? kV2AttributesKey : kV3Key);
  const std::optional<StoredDocument> document = StoredDocument::read(array_.store(), name);
  const Json json = document ? Json::parse(document->text) : Json();
  if (cf::packing_in(as_attributes(is_v2 ? &json : json.find("attributes"))) != view->packing()) {
    throw StoreError(ESTALE,
                     fmt::format("the array's scale or mask has changed; {}. If its group has "
                                 "consolidated metadata, consolidate it again first",
                                 kRemedy),
                     array_.store().name(), name);
  }
  same_packing_at_ = now;
}

bool Freshness::reread(const Plan* plan) const {
  // Another library may be writing the document in place.
  constexpr int kTriesToParse = 5;
  constexpr std::chrono::milliseconds kPause{20};
  const std::string name = key();
  const auto fail = [&](int code, const std::string& cause) {
    throw StoreError(code, cause, array_.store().name(), name);
  };
  for (int tries = 1;; ++tries, std::this_thread::sleep_for(kPause)) {
    reread_at_ = std::chrono::steady_clock::now();
    const std::optional<StoredDocument> document = StoredDocument::read(array_.store(), name);
    if (!document && !(source_.is_listed && source_.is_listed())) {
      fail(ENOENT, "the array is no longer there");
    }
    if (!document || !source_.origin) return true;
    std::optional<Shape> shape = array_.metadata().shape;
    try {
      if (document->text_hash() != source_.origin->text_hash) {
        shape = parse_shape_if_compatible(*document);
      }
    } catch (const MetadataError& error) {
      if (tries < kTriesToParse) continue;
      fail(ESTALE, fmt::format("the array's metadata has changed, and is not valid now ({}); {}",
                               error.cause(), kRemedy));
    }
    if (!shape) {
      fail(ESTALE, fmt::format("the array has been replaced by one that is stored differently; {}",
                               kRemedy));
    }
    const Shape& stored = shape.value();
    if (std::ranges::equal(stored, array_.metadata().shape, std::greater_equal())) {
      document->confirm(*source_.origin);
      return true;
    }
    source_.origin->revision = document->origin()->revision.load();
    if (plan != nullptr && reaches_past(array_.layout(), *plan, stored)) {
      fail(ESTALE,
           fmt::format("the array has shrunk to {}, and the selection reaches past that; {}",
                       format_shape(stored), kRemedy));
    }
    return false;
  }
}

std::optional<Shape> Freshness::parse_shape_if_compatible(const StoredDocument& document) const {
  const ArrayMetadata& own = array_.metadata();
  const Json json = Json::parse(document.text);
  try {
    ArrayMetadata stored = parse_array_metadata(json, own.zarr_format, own.has_netcdf_attribute);
    if (same_decoding(array_, stored)) return std::move(stored.shape);
  } catch (const CancelledError&) {
    throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is not this array
  }
  return std::nullopt;
}

void ReadCheck::note_object(const Snapshot& object, std::string_view key) {
  if (!freshness_.source_.origin) return;
  if (!saw_any_.load(std::memory_order_relaxed)) saw_any_ = true;
  const bool can_peek = freshness_.can_peek();
  const std::optional<Snapshot::Times> times = can_peek ? std::nullopt : object.times();
  if (times) {
    if (times->written < freshness_.source_.origin->trusted_before.load()) return;
    const std::uint64_t written = times->written.time_since_epoch().count();
    const std::uint64_t version = object.version();
    const std::uint64_t hash = hash_of({std::hash<std::string_view>()(key), written, version});
    return note_recent(times->written, version != 0 ? hash : 0);
  }
  if (!can_peek) saw_untimed_ = true;
  if (has_cache_) check_once();
}

void ReadCheck::note_recent(Time written, std::uint64_t hash) {
  const auto& verified = freshness_.verified_;
  if (hash != 0 && verified[hash % verified.size()] == hash) return;
  const std::lock_guard lock(reread_lock_);
  if (written < freshness_.source_.origin->trusted_before.load()) return;
  newest_ = std::max(newest_, written);
  if (unverified_.size() < verified.size()) unverified_.push_back(hash);
  if (has_cache_) verify_recent();
}

// The objects were opened before this check began, so it verifies them and all older objects.
void ReadCheck::verify_recent() {
  if (freshness_.reread(&plan_)) {
    trust_before(*freshness_.source_.origin, newest_);
    auto& verified = freshness_.verified_;
    for (const std::uint64_t hash : unverified_) verified[hash % verified.size()] = hash;
  }
  unverified_.clear();
  is_checked_ = true;
}

bool ReadCheck::always_rereads() const {
  const std::shared_ptr<DocumentOrigin>& origin = freshness_.source_.origin;
  return origin && origin->trusted_before.load() == Time() && !freshness_.can_peek();
}

void ReadCheck::check_once() {
  if (is_checked_) return;
  const std::lock_guard lock(reread_lock_);
  if (!is_checked_) freshness_.check(&plan_);
  is_checked_ = true;
}

void ReadCheck::finish() {
  // A folder that is moved into the array's place keeps the times of its files.
  constexpr std::chrono::seconds kFolderTrustedFor{1};
  if (!saw_any_) return;
  if (freshness_.can_peek()) return freshness_.check(&plan_);
  if (!unverified_.empty()) return verify_recent();
  if (saw_untimed_ ||
      (!freshness_.array_.io().fetches_ahead() &&
       std::chrono::steady_clock::now() - freshness_.reread_at_.load() > kFolderTrustedFor)) {
    check_once();
  }
}

}  // namespace blazarr
