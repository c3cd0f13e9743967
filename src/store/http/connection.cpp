#include "store/http/connection.h"

#include <curl/curl.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/mutex.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/limits.h"

namespace blazarr::remote {

struct Connection::CurlHandles {
  std::string destination;
  std::uint64_t generation = fork_generation();
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(),
                                                              &curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), &curl_easy_cleanup};
};

namespace {

using Owned = std::unique_ptr<Connection::CurlHandles>;

class IdleConnections {
 public:
  IdleConnections() {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    // A connection has three descriptors, and idle ones get a quarter of the limit.
    capacity_ = std::clamp<std::size_t>(open_file_limit() / 12, 1, 512);
    idle_.reserve(capacity_ + 1);
  }

  // Takes the connection that was used last, which is the most likely to be still open.
  Owned take(const std::string& destination) {
    const MutexLock lock(mutex_);
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Owned& handles) {
      return handles->destination == destination;
    });
    if (found == idle_.rend()) return nullptr;
    Owned taken = std::move(*found);
    idle_.erase(std::next(found).base());
    return taken;
  }

  void put(Owned handles) {
    Owned oldest;  // closed outside the lock
    const MutexLock lock(mutex_);
    idle_.push_back(std::move(handles));
    if (idle_.size() <= capacity_) return;
    oldest = std::move(idle_.front());
    idle_.erase(idle_.begin());
  }

 private:
  Mutex mutex_;
  std::vector<Owned> idle_ GUARDED_BY(mutex_);
  std::size_t capacity_;
};

}  // namespace

Connection::Connection(std::string destination)
    : handles_(per_process<IdleConnections>().take(destination)) {
  if (handles_) return;
  handles_ = std::make_unique<CurlHandles>();
  handles_->destination = std::move(destination);
  if (!handles_->multi || !handles_->easy) throw StoreError(ENOMEM, "libcurl cannot start");
}

Connection::~Connection() {
  if (handles_->generation != fork_generation()) {
    // Closing it would end the parent's TLS session.
    [[maybe_unused]] const CurlHandles* abandoned = handles_.release();
    return;
  }
  curl_multi_remove_handle(multi(), easy());
  curl_easy_reset(easy());
  per_process<IdleConnections>().put(std::move(handles_));
}

void* Connection::easy() const { return handles_->easy.get(); }

void* Connection::multi() const { return handles_->multi.get(); }

}  // namespace blazarr::remote
