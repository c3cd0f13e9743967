#include "blazarr/store.h"

#include <atomic>
#include <cerrno>

#include <fmt/format.h>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/text.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "store/contract.h"
#include "store/key.h"

namespace blazarr {

Store::Store() {
  static constinit std::atomic<std::uint64_t> stores;
  serial_number_ = ++stores;
}

std::string Store::identity(std::string_view folder) const {
  return std::to_string(serial_number_) + ":/" + folder_prefix(folder);
}

RequestCost Store::request_cost() const {
  if (concurrency() == 0) return {.useful_bytes = kMiB};
  return {.latency = std::chrono::milliseconds(10), .useful_bytes = 16 * kMiB};
}

void Store::open_each(std::span<const std::string> keys,
                      const std::function<void(std::size_t, const Snapshot*)>& use) {
  for (std::size_t i = 0; i < keys.size(); ++i) use(i, open(keys[i]).get());
}

bool Store::has_etag(std::string_view key, std::string_view etag) {
  const std::shared_ptr<const Snapshot> latest = open(key);
  return latest && latest->etag() == etag;
}

void Store::list(std::string_view folder, const std::function<void(std::string_view)>& visit) {
  const std::string base = folder_prefix(folder);
  // The walk is depth first, so that a cycle of links soon meets the system's limit.
  std::vector<std::string> pending = {std::string(folder)};
  while (!pending.empty()) {
    checkpoint();
    const FolderListing listing = list_folder(pending.back());
    const std::string prefix = folder_prefix(pending.back());
    pending.pop_back();
    for (const std::string& key : listing.keys) {
      visit(std::string_view(prefix + key).substr(base.size()));
    }
    for (const std::string& inner : listing.folders) pending.push_back(prefix + inner);
  }
}

void Store::erase_folder(std::string_view folder) {
  check_writable(*this, folder);
  std::vector<std::string> keys;
  list(folder, [&](std::string_view key) { keys.push_back(folder_prefix(folder).append(key)); });
  for (const std::string& key : keys) erase(key);
}

void Store::move(std::string_view from, std::string_view to) {
  constexpr std::uint64_t kPartBytes = 4 * kMiB;
  const auto copy = [&] {
    const std::shared_ptr<const Snapshot> value =
        open_for(from, {.part = FirstRead::Part::kWhole, .size = kPartBytes});
    if (!value) throw StoreError(ENOENT, "it was erased before it could be moved", name(), from);
    const std::unique_ptr<Transaction> transaction = begin(to);
    transaction->set_contents(Transaction::Contents::kNewChunks);
    Scratch scratch;
    for (std::uint64_t at = 0; at < value->size(); at += kPartBytes) {
      const ReadRequest part = {at, scratch.reserve(std::min(kPartBytes, value->size() - at))};
      if (!value->read({&part, 1})) return false;
      transaction->append(part.into);
    }
    return transaction->commit();
  };
  while (!copy()) checkpoint();
  erase(from);
}

std::optional<std::string> Store::get(std::string_view key, std::uint64_t max_size) {
  for (;; checkpoint()) {
    const std::shared_ptr<const Snapshot> snapshot =
        open_for(key, {.part = FirstRead::Part::kWhole, .size = max_size});
    if (!snapshot) return std::nullopt;
    if (snapshot->size() > max_size) {
      throw LimitError(fmt::format("the value has {}, over the limit of {}",
                                   format_size(snapshot->size()), format_size(max_size)),
                       name(), key);
    }
    std::string value(snapshot->size(), '\0');
    const ReadRequest whole = {.into = std::as_writable_bytes(std::span(value))};
    if (snapshot->read({&whole, 1})) return value;
  }
}

void Store::put(std::string_view key, std::string_view value) {
  for (;; checkpoint()) {
    const std::unique_ptr<Transaction> transaction = begin(key);
    transaction->append(bytes_of(value));
    if (transaction->commit()) return;
  }
}

void Store::erase(std::string_view key, Transaction::Contents contents) {
  for (;; checkpoint()) {
    const std::unique_ptr<Transaction> transaction = begin(key);
    transaction->set_contents(contents);
    if (transaction->commit_erase()) return;
  }
}

}  // namespace blazarr
