// The conditional-write protocol, by which the writers of a key in a bucket keep from undoing each
// other.
//
// 1. A transaction that has read the key sends its PUT, its DELETE or the completion of its
//    multipart upload with `If-Match: <the ETag that it read>`, or with `If-None-Match: *` if the
//    key was absent. A 412 or 409 is a conflict, as is a 404 for an upload over an object that has
//    gone. The caller starts again, until `RetryLimit` sees the same version refused too often.
//    Azure takes the same headers, and Google the generation in place of the ETag.
//
// 2. The three clouds enforce these conditions. Other servers may ignore or refuse them, or want
// the ETag
//    unquoted. So they are probed (condition_probe.h) before the first write that depends on a
//    condition: once for each bucket and kind of request, by one thread while the others wait. A
//    forked child inherits the results. A write whose condition would not be enforced fails, or
//    with `unsafe_writes` goes without the condition.
//
// 3. If the response to a write is lost, the write is sent again, and may be refused because of its
//    own first try. To take that for a conflict would apply an edit twice. So each write has a
//    random name, and an object's metadata lists the names of its last writes (write_history.h).
//    The writer of a refused repeat looks for its name there, and fails if the list cannot tell.
//
// 4. Many servers ignore If-Match on a DELETE, and some, such as MinIO, accept If-Match for a key
//    that is gone, which would undo a deletion. Where either could lose a write,
//    `Transaction::erases_safely` is false, and the engine stores the fill value instead.

#include <fmt/format.h>

#include <cerrno>
#include <map>
#include <thread>

#include "blazarr/errors.h"
#include "os/fork.h"
#include "runtime/interrupts.h"
#include "runtime/parallel.h"
#include "store/s3/condition_probe.h"

namespace blazarr::remote {
namespace {

constexpr std::string_view kUnsafeWritesHint =
    "Writers that share a chunk, a shard or metadata could undo each other's changes. If none do, "
    "set the storage option `unsafe_writes`";

struct ProbeState {
  std::optional<ConditionSupport> support;
  // Whether some credentials were not allowed to probe.
  bool was_denied = false;
  // The fork generation of the process in which a thread is probing.
  std::optional<std::uint64_t> probing;
};

// The states by bucket and kind of request, guarded by the `LeafLock` of this pointer's address.
// They are not `per_process`, so that a child inherits them, and are never destroyed, since threads
// may still write while the process exits.
constinit std::map<std::pair<std::string, WriteRequest>, ProbeState>* probe_states = nullptr;

// Calls `use` with the state, under its lock.
template <class Use>
auto with_probe_state(const S3Bucket& bucket, WriteRequest request, const Use& use) {
  std::pair key(bucket.bucket_identity(), request);
  const LeafLock lock(static_cast<const void*>(&probe_states));
  if (probe_states == nullptr) probe_states = new std::remove_pointer_t<decltype(probe_states)>();
  return use((*probe_states)[std::move(key)]);
}

// Waits for the result of another thread's probe. Returns nothing if this thread must probe.
std::optional<ConditionSupport> await_probe(const S3Bucket& bucket, WriteRequest request) {
  for (;; checkpoint()) {
    std::optional<ConditionSupport> support;
    const bool is_over = with_probe_state(bucket, request, [&](ProbeState& state) {
      support = state.support;
      // If probing is forbidden, `unsafe_writes` sends the conditions untested.
      if (!support && state.was_denied && bucket.allows_unsafe_writes()) support.emplace();
      if (support) return true;
      // The call that a signal handler interrupted may be the one that probes.
      if (state.probing == fork_generation() && !is_handling_interrupt()) return false;
      state.probing = fork_generation();
      return true;
    });
    if (is_over) return support;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

ConditionSupport probe_and_record(S3Bucket& bucket, WriteRequest request, std::string_view key) {
  try {
    const ConditionSupport support = probe_conditions(bucket, request, key);
    with_probe_state(bucket, request, [&](ProbeState& state) { state.support = support; });
    return support;
  } catch (...) {
    with_probe_state(bucket, request, [](ProbeState& state) { state.probing.reset(); });
    throw;
  }
}

ConditionSupport find_support(S3Bucket& bucket, WriteRequest request, std::string_view key) {
  if (bucket.is_on_aws()) return {};
  if (const auto known = await_probe(bucket, request)) return *known;
  try {
    return probe_and_record(bucket, request, key);
  } catch (const StoreError& error) {
    if (error.code() != EACCES) throw;
    with_probe_state(bucket, request, [](ProbeState& state) { state.was_denied = true; });
    if (bucket.allows_unsafe_writes()) return {};
    throw StoreError(
        EACCES, error.cause() + ". The storage option `unsafe_writes` goes on without that test",
        bucket.name(), key);
  }
}

// Whether the condition is enforced. If it is not, throws unless the store has `unsafe_writes`.
bool check_enforced(const S3Bucket& bucket, WriteRequest request, std::string_view key,
                    std::string_view header, Support support) {
  if (is_enforced(support)) return true;
  if (bucket.allows_unsafe_writes()) return false;
  std::string_view where = request == WriteRequest::kPut ? "an upload" : "a delete";
  if (request == WriteRequest::kCompleteUpload) {
    where = "an upload in parts, which a larger `part_size` avoids";
  }
  throw StoreError(ENOTSUP,
                   fmt::format("the server {} {} on {}. {}",
                               support == Support::kIgnored ? "ignores" : "does not support",
                               header, where, kUnsafeWritesHint),
                   bucket.name(), key);
}

}  // namespace

// With `unsafe_writes`, a condition that the server would not enforce is left out.
Headers S3Bucket::condition(WriteRequest request, std::string_view key, const RemoteObject* base) {
  if (base != nullptr && !base->validators().has_strong_etag()) {
    if (allows_unsafe_writes()) return {};
    throw StoreError(EIO, fmt::format("the server gives no ETag. {}", kUnsafeWritesHint), name(),
                     key);
  }
  const ConditionSupport support = find_support(*this, request, key);
  if (base == nullptr) {
    if (!check_enforced(*this, request, key, "If-None-Match", support.if_none_match)) return {};
    return {{"if-none-match", "*"}};
  }
  if (!check_enforced(*this, request, key, "If-Match", support.if_match)) return {};
  const std::string_view etag = base->validators().etag;
  return {
      {"if-match", std::string(support.if_match == Support::kEnforced ? etag : unquoted(etag))}};
}

void S3Bucket::check_conditions(std::string_view key) {
  const ConditionSupport support = find_support(*this, WriteRequest::kPut, key);
  check_enforced(*this, WriteRequest::kPut, key, "If-None-Match", support.if_none_match);
  check_enforced(*this, WriteRequest::kPut, key, "If-Match", support.if_match);
}

// This makes no request, and so returns true if the server has not been probed.
bool S3Bucket::may_undo_deletion() const {
  if (is_on_aws() || allows_unsafe_writes()) return false;
  return with_probe_state(*this, WriteRequest::kPut, [](const ProbeState& state) {
    // Where If-Match is not enforced, no write relies on it.
    return !state.support ||
           (is_enforced(state.support->if_match) && !state.support->notices_deletion);
  });
}

}  // namespace blazarr::remote
