// Connections that the whole process reuses. A forked child makes its own.
#pragma once

#include <memory>
#include <string>

namespace blazarr::remote {

// A libcurl easy handle, and the multi handle that runs it and keeps its socket. They are lent for
// one request, and start without options.
class Connection {
 public:
  // Reuses an idle connection with the same `destination`, if there is one.
  explicit Connection(std::string destination);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void* easy() const;
  void* multi() const;

  struct CurlHandles;

 private:
  std::unique_ptr<CurlHandles> handles_;
};

}  // namespace blazarr::remote
