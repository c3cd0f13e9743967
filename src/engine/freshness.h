// Notices a stale handle: one whose array has been replaced, shrunk or erased, by any program. So a
// handle never misreads chunks, or writes where no one will see it.
//
// The check is to reread the array's metadata document. Every write checks first. A read checks
// afterwards, so that it also notices a change made while it ran, and rereads only if it must:
//
// - If the store has `peek_version`: when the document's version has changed.
// - If the store gives modification times: when an object is absent, or newer than the last check.
// - Otherwise: always, in parallel with the other requests.
//
// A read with a cache checks before it decodes, since other reads would use what it caches.
#pragma once

#include <array>
#include <functional>

#include "engine/stored_document.h"
#include "plan/plan.h"
#include "runtime/semaphore.h"

namespace blazarr {

class Converter;
class StoredArray;

// Checks one `StoredArray`. Thread-safe. A check that fails throws `StoreError`, with ENOENT if the
// array is gone, and with ESTALE otherwise.
class Freshness {
 public:
  struct Source {
    // Null for an array whose document is only a marker, such as a copy's temporary one.
    std::shared_ptr<DocumentOrigin> origin = {};
    // Whether consolidated metadata lists the array, which then exists without its own document.
    std::function<bool()> is_listed = {};
  };

  Freshness(const StoredArray& array, Source source) : array_(array), source_(std::move(source)) {}

  // Given a plan, it also throws if the plan reaches past the array's present shape.
  void check(const Plan* plan = nullptr) const;
  // As `check`, but only in a store where the check usually needs no request.
  void check_if_free(const Plan& plan) const;
  // Call this after a read that `view` converted. Throws if it went by CF attributes that have
  // changed.
  void check_packing(const Converter* view) const;

  std::uint64_t revision() const { return source_.origin ? source_.origin->revision.load() : 0; }

 private:
  friend class ReadCheck;

  std::string key() const;
  bool can_peek() const;
  // Reads the document and compares it. Returns false if the array has shrunk: `plan` is then safe,
  // but the next call must check again.
  bool reread(const Plan* plan) const;
  std::optional<Shape> parse_shape_if_compatible(const StoredDocument& document) const;

  const StoredArray& array_;
  Source source_;
  mutable std::atomic<std::optional<bool>> can_peek_ = {};
  // The latest revision that was found to have the same CF attributes.
  mutable std::atomic<std::uint64_t> same_packing_at_ = 0;
  mutable std::atomic<std::chrono::steady_clock::time_point> reread_at_ =
      std::chrono::steady_clock::now();
  // Hashes of objects that a check has verified, and that are too recent to be trusted by their
  // time.
  mutable std::array<std::atomic<std::uint64_t>, 16> verified_ = {};
};

// Decides when one read checks its array's `Freshness`. Thread-safe.
class ReadCheck {
 public:
  ReadCheck(const Freshness& freshness, const Plan& plan, bool has_cache)
      : freshness_(freshness), plan_(plan), has_cache_(has_cache) {}

  // Call this for each object, before any of it is decoded.
  void note_object(const Snapshot& object, std::string_view key);
  void note_absent() { check_once(); }

  // Whether the store gives neither versions nor times. `check_once` is then best called in
  // parallel with the first requests.
  bool always_rereads() const;
  void check_once();

  void finish();

 private:
  using Time = std::chrono::system_clock::time_point;

  void note_recent(Time written, std::uint64_t hash);
  void verify_recent();

  const Freshness& freshness_;
  const Plan& plan_;
  bool has_cache_;
  std::atomic<bool> saw_any_ = false;
  std::atomic<bool> is_checked_ = false;
  std::atomic<bool> saw_untimed_ = false;
  // Held during a check, and guards the next two members. Unlike a mutex, its wait is
  // interruptible.
  Semaphore reread_lock_{1};
  Time newest_;
  std::vector<std::uint64_t> unverified_;
};

}  // namespace blazarr
