// Notices that the array of a handle has been replaced, shrunk or erased, by any program, so that
// the handle never misreads chunks or writes where no one will see it.
//
// Every write looks at the array's document first. A read looks afterwards, so that it also notices
// a change while it was under way, and only if it must:
//
// - Where the store can `peek_version`, if that has changed.
// - Where it tells times, if an object was written after the last look, or is absent.
// - Elsewhere always, beside the other requests.
//
// A read with a cache looks before it decodes, since other reads would take what it has cached.
#pragma once

#include <array>
#include <functional>

#include "engine/stored_document.h"
#include "plan/plan.h"
#include "runtime/semaphore.h"

namespace blazarr {

class StoredArray;

// Thread-safe. Its checks throw `StoreError`: with ENOENT if the array is gone, and else ESTALE.
class Freshness {
 public:
  struct Source {
    // Null for an array whose document is only a marker, such as a copy's temporary one.
    std::shared_ptr<DocumentOrigin> origin = {};
    // Whether the array exists even without a document of its own.
    std::function<bool()> is_listed = {};
  };

  Freshness(const StoredArray& array, Source source) : array_(array), source_(std::move(source)) {}

  // With a plan, it also throws if that reaches past the array's present shape.
  void check(const Plan* plan = nullptr) const;
  // The same, but only where it costs no request.
  void check_if_free(const Plan& plan) const;

  std::uint64_t revision() const { return source_.origin ? source_.origin->revision.load() : 0; }

 private:
  friend class ReadCheck;

  std::string key() const;
  bool can_peek() const;
  // False if the array has shrunk, and so vouches for nothing.
  bool look(const Plan* plan) const;
  std::optional<Shape> parse_shape_if_alike(const StoredDocument& document) const;

  const StoredArray& array_;
  Source source_;
  mutable std::atomic<std::optional<bool>> can_peek_ = {};
  mutable std::atomic<std::chrono::steady_clock::time_point> looked_at_ =
      std::chrono::steady_clock::now();
  // Hashes of objects that are too new for their time to tell, and that a look has vouched for.
  mutable std::array<std::atomic<std::uint64_t>, 16> vouched_ = {};
};

// One read's part in that. Thread-safe.
class ReadCheck {
 public:
  ReadCheck(const Freshness& freshness, const Plan& plan, bool has_cache)
      : freshness_(freshness), plan_(plan), has_cache_(has_cache) {}

  // Called for each object, before any of it is decoded.
  void saw(const Snapshot& object, std::string_view key);
  void saw_absent() { check_once(); }

  // Whether the store tells nothing, so that `check_once` is best made beside the first requests.
  bool always_looks() const;
  void check_once();

  void finish();

 private:
  using Time = std::chrono::system_clock::time_point;

  void saw_new(Time written, std::uint64_t hash);
  void settle();

  const Freshness& freshness_;
  const Plan& plan_;
  bool has_cache_;
  std::atomic<bool> saw_any_ = false;
  std::atomic<bool> is_checked_ = false;
  std::atomic<bool> saw_timeless_ = false;
  // Held for a look, and guards the next two.
  Semaphore turn_{1};
  Time newest_;
  std::vector<std::uint64_t> unvouched_;
};

}  // namespace blazarr
