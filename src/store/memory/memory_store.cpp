// Values in memory. They never change, so a snapshot is the value itself.

#include "blazarr/store.h"
#include "store/buffered_transaction.h"
#include "store/key_table.h"

namespace blazarr {
namespace {

constexpr std::string_view kName = "memory";

class MemoryValue final : public Snapshot, public Version {
 public:
  explicit MemoryValue(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t size() const override { return bytes_.size(); }
  std::optional<ByteSpan> in_memory() const override { return bytes_; }
  bool is_current() const override { return !superseded; }
  std::uint64_t version() const override { return number(); }

  bool read(std::span<const ReadRequest> requests) const override {
    read_from_memory(bytes_, requests);
    return true;
  }

 private:
  std::vector<std::byte> bytes_;
};

using Table = KeyTable<MemoryValue>;

class MemoryTransaction final : public BufferedTransaction {
 public:
  MemoryTransaction(Table& table, std::string_view key) : table_(table), key_(key) {}

  std::shared_ptr<const Snapshot> current() override {
    if (!expected_) expected_ = table_.find(key_);
    return *expected_;
  }

  bool commit() override {
    std::vector<std::byte> bytes = end();
    if (bytes.capacity() - bytes.size() > bytes.size() / 8) bytes.shrink_to_fit();
    return publish(std::make_shared<MemoryValue>(std::move(bytes)));
  }

  bool commit_erase() override {
    end();
    return publish(nullptr);
  }

 private:
  bool publish(Table::Pointer value) {
    return table_.commit(key_, std::move(value), expected_) == CommitResult::kDone;
  }

  Table& table_;
  std::string key_;
  std::optional<Table::Pointer> expected_;
};

class MemoryStore final : public Store {
 public:
  std::string name() const override { return std::string(kName); }
  bool read_only() const override { return false; }

  std::shared_ptr<const Snapshot> open(std::string_view key) override {
    check_key(key, kName);
    return table_.find(key);
  }

  std::optional<std::uint64_t> peek_version(std::string_view key) override {
    const Table::Pointer value = table_.find(key);
    return value ? value->number() : 0;
  }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    check_key(key, kName);
    return std::make_unique<MemoryTransaction>(table_, key);
  }

  FolderListing list_folder(std::string_view folder) override {
    check_folder(folder, kName);
    return table_.list_folder(folder);
  }

 private:
  Table table_;
};

}  // namespace

std::shared_ptr<Store> memory_store() { return std::make_shared<MemoryStore>(); }

}  // namespace blazarr
