#include "engine/stored_document.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "runtime/parallel.h"

namespace blazarr {

std::optional<StoredDocument> StoredDocument::read(Store& store, std::string_view key) {
  for (;; checkpoint()) {
    const std::shared_ptr<const Snapshot> snapshot =
        store.open_for(key, {.part = FirstRead::Part::kWhole, .size = kMaxDocumentSize});
    if (!snapshot) return std::nullopt;
    if (snapshot->size() > kMaxDocumentSize) {
      throw LimitError(fmt::format("{} of metadata is over the limit of {}",
                                   format_size(snapshot->size()), format_size(kMaxDocumentSize)),
                       store.name(), key);
    }
    std::string text(snapshot->size(), '\0');
    const ReadRequest whole = {.into = std::as_writable_bytes(std::span(text))};
    if (snapshot->read({&whole, 1})) {
      return StoredDocument{std::move(text), snapshot->version(), snapshot->times()};
    }
  }
}

std::uint64_t StoredDocument::text_hash() const {
  return hash_of({std::hash<std::string>()(text)});
}

std::shared_ptr<DocumentOrigin> StoredDocument::origin() const {
  auto origin = std::make_shared<DocumentOrigin>();
  confirm(*origin);
  origin->first_revision = origin->revision;
  if (times) {
    // Chunks are often written within the same second as the consolidated metadata.
    const std::chrono::nanoseconds inclusive(times->written < times->opened ? 1 : 0);
    origin->members_trusted_before = times->written + inclusive;
  }
  return origin;
}

void StoredDocument::confirm(DocumentOrigin& origin) const {
  const std::uint64_t hash = text_hash();
  const std::uint64_t written = times ? times->written.time_since_epoch().count() : version;
  origin.revision = hash_of({hash, written});
  origin.text_hash = hash;
  origin.version = version;
  if (times) trust_before(origin, std::max(times->written, times->opened));
}

void trust_before(DocumentOrigin& origin, std::chrono::system_clock::time_point time) {
  auto known = origin.trusted_before.load();
  while (known < time && !origin.trusted_before.compare_exchange_weak(known, time)) {
  }
}

}  // namespace blazarr
