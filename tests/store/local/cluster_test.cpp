// Writers on different nodes, where locks exclude nobody, are killed and paused at random.
#include <linux/magic.h>
#include <sys/mman.h>

#include <csignal>
#include <random>
#include <thread>

#include "blazarr/blazarr.h"
#include "store/local/local_store.h"
#include "support/stores.h"

namespace blazarr {
namespace {

constexpr int kWriters = 3;
constexpr int kRounds = 1000;

// A machine with no other process on it, so a claim is taken over only when it times out. The clock
// runs so fast that writers who are merely slow lose their claims too.
class ClusterNode final : public FileSystem {
 public:
  explicit ClusterNode(Result type) : type_(type) {}

  Result set_lock(int /*file*/, int /*type*/) override { return 0; }
  Result fstatfs(int /*file*/) override { return type_; }
  Result fsync(int /*file*/) override { return 0; }
  std::uint64_t machine_id() override { return getpid(); }
  std::chrono::steady_clock::time_point now() override {
    return start_ + 2000 * (FileSystem::now() - start_);
  }

 private:
  Result type_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The parameter is the type of the file system.
class Cluster : public FolderTest, public testing::WithParamInterface<FileSystem::Result> {
 protected:
  using Counts = std::array<std::atomic<int>, kWriters>;

  Cluster() { configure({.threads = 1}); }
  ~Cluster() override {
    for (const pid_t writer : writers) {
      if (writer > 0) end(writer);
    }
    munmap(acknowledged, sizeof(Counts));
  }

  // Each writer counts up in its own row of one shard, and in its own attribute.
  void write_for_ever(int me) const {
    ClusterNode node(GetParam());
    const Array array = open_array(local_store(folder, false, node), {.writable = true});
    const std::string name = std::to_string(me);
    for (int count = (*acknowledged)[me] + 1; !HasFailure(); ++count) {
      // The next write would hide a loss.
      expect_kept(me, count - 1);
      array.write(std::array{count}, {me});
      array.update_attributes([&](Json& attributes) { attributes.set(name, count); });
      if (!HasFailure()) (*acknowledged)[me] = count;
    }
  }

  void expect_kept(int writer, int count) const {
    const Array array = open_array(folder);
    const std::vector<int> row = array.read<int>({writer});
    EXPECT_THAT(row, testing::Each(row[0]));
    EXPECT_GE(row[0], count);
    const Json attributes = array.attributes();
    const Json* const attribute = attributes.find(std::to_string(writer));
    EXPECT_GE(attribute != nullptr ? attribute->to_int().value_or(0) : 0, count);
  }

  void start(int writer) {
    writers.at(writer) = start_child([&] { write_for_ever(writer); });
  }

  static void end(pid_t process) {
    kill(process, SIGKILL);
    int status = 0;
    waitpid(process, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status)) << "a writer has failed";
  }

  // False if the writer has ended.
  bool wait_for_a_write_of(int writer) const {
    for (const int before = (*acknowledged)[writer]; (*acknowledged)[writer] == before;) {
      siginfo_t ended = {};
      waitid(P_PID, writers.at(writer), &ended, WEXITED | WNOHANG | WNOWAIT);
      if (ended.si_pid != 0) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
  }

  std::array<pid_t, kWriters> writers = {};
  Counts* acknowledged =
      new (mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Counts();
};

TEST_P(Cluster, WritersThatAreKilledOrPausedLoseNothingAndBlockNobody) {
#ifdef __has_feature
  if (__has_feature(thread_sanitizer)) {
    GTEST_SKIP() << "ThreadSanitizer does not support threads that start after such a fork";
  }
#endif
  create_array(folder, {.shape = {kWriters, 64},
                        .dtype = DataType::of<int>(),
                        .chunks = Shape{1, 32},
                        .shards = Shape{kWriters, 64}});
  for (int writer = 0; writer < kWriters; ++writer) start(writer);
  std::mt19937 random(1);
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 1000));
    const int victim = static_cast<int>(random() % kWriters);
    const bool is_killed = random() % 2 == 0;
    kill(writers.at(victim), is_killed ? SIGKILL : SIGSTOP);
    ASSERT_TRUE(wait_for_a_write_of((victim + 1) % kWriters));
    if (is_killed) {
      end(writers.at(victim));
      start(victim);
    } else {
      kill(writers.at(victim), SIGCONT);
    }
    for (int writer = 0; writer < kWriters; ++writer) expect_kept(writer, (*acknowledged)[writer]);
  }
}

constexpr FileSystem::Result kLustreMagic = 0x0BD00BD0;
INSTANTIATE_TEST_SUITE_P(, Cluster, testing::Values(NFS_SUPER_MAGIC, kLustreMagic));

}  // namespace
}  // namespace blazarr
