// Stores that let a test act, or fail, just before each change.
#pragma once

#include <atomic>
#include <cerrno>
#include <functional>

#include "blazarr/errors.h"
#include "blazarr/store.h"

namespace blazarr {

// Calls `before_change` as each change begins.
class HookedStore final : public Store {
 public:
  HookedStore(std::shared_ptr<Store> inner, std::function<void()> before_change)
      : inner_(std::move(inner)), before_change_(std::move(before_change)) {}

  std::string name() const override { return inner_->name(); }
  bool read_only() const override { return false; }
  std::shared_ptr<const Snapshot> open(std::string_view key) override { return inner_->open(key); }
  FolderListing list_folder(std::string_view folder) override {
    return inner_->list_folder(folder);
  }
  std::unique_ptr<Transaction> begin(std::string_view key) override {
    before_change_();
    return inner_->begin(key);
  }

 private:
  std::shared_ptr<Store> inner_;
  std::function<void()> before_change_;
};

// Fails every change after a given number, as if its process had been killed.
inline std::shared_ptr<Store> dying_store(std::shared_ptr<Store> inner, int changes) {
  return std::make_shared<HookedStore>(std::move(inner),
                                       [left = std::make_shared<std::atomic<int>>(changes)] {
                                         if ((*left)-- <= 0) throw StoreError(EIO, "killed");
                                       });
}

}  // namespace blazarr
