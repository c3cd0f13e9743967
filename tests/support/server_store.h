// A store in memory that behaves as a server does.
#pragma once

#include <atomic>
#include <functional>

#include "blazarr/store.h"

namespace blazarr {

// It counts its requests, and cannot read a version that has been replaced.
class ServerStore final : public Store {
 public:
  static constexpr int kConcurrency = 8;

  explicit ServerStore(int concurrency = kConcurrency) : concurrency_(concurrency) {}

  std::string name() const override { return "server"; }
  bool read_only() const override { return false; }
  int concurrency() const override { return concurrency_; }
  std::unique_ptr<Transaction> begin(std::string_view key) override { return inner_->begin(key); }
  FolderListing list_folder(std::string_view folder) override {
    return inner_->list_folder(folder);
  }

  std::shared_ptr<const Snapshot> open(std::string_view key) override { return open_for(key, {}); }

  std::shared_ptr<const Snapshot> open_for(std::string_view key, FirstRead first) override {
    request();
    std::shared_ptr<const Snapshot> value = inner_->open(key);
    if (value == nullptr) return nullptr;
    if (first.part == FirstRead::Part::kWhole && value->size() <= first.size) {
      return std::make_shared<Version>(*this, value, ByteRange{.size = value->size()});
    }
    const std::uint64_t size =
        first.part == FirstRead::Part::kWhole ? 0 : std::min(first.size, value->size());
    const ByteRange sent = {
        .offset = first.part == FirstRead::Part::kEnd ? value->size() - size : 0, .size = size};
    return std::make_shared<Version>(*this, std::move(value), sent);
  }

  // These two count from their last call.
  int take_request_count() { return requests_.exchange(0); }
  std::uint64_t take_ranged_bytes() { return ranged_bytes_.exchange(0); }
  void on_request(std::function<void()> work) { on_request_ = std::move(work); }

 private:
  class Version final : public Snapshot {
   public:
    Version(ServerStore& store, std::shared_ptr<const Snapshot> inner, ByteRange sent)
        : store_(store), inner_(std::move(inner)), sent_(sent) {}

    std::uint64_t size() const override { return inner_->size(); }
    bool reads_only_while_current() const override { return sent_.size < size(); }

    std::optional<ByteSpan> in_memory() const override {
      return sent_.size == size() ? inner_->in_memory() : std::nullopt;
    }

    // No array is ever replaced.
    std::optional<Times> times() const override {
      return Times{.written = {}, .opened = std::chrono::system_clock::now()};
    }

    bool is_current() const override {
      store_.request();
      return inner_->is_current();
    }

    bool read(std::span<const ReadRequest> requests) const override {
      for (const ReadRequest& range : requests) {
        if (range.offset >= sent_.offset && range.offset + range.into.size() <= sent_.end())
          continue;
        store_.ranged_bytes_ += range.into.size();
        if (!is_current()) return false;
      }
      return inner_->read(requests);
    }

   private:
    ServerStore& store_;
    std::shared_ptr<const Snapshot> inner_;
    ByteRange sent_;
  };

  void request() {
    ++requests_;
    if (on_request_) on_request_();
  }

  int concurrency_;
  std::shared_ptr<Store> inner_ = memory_store();
  std::atomic<int> requests_ = 0;
  std::atomic<std::uint64_t> ranged_bytes_ = 0;
  std::function<void()> on_request_;
};

}  // namespace blazarr
