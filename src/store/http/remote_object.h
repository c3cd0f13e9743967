// One version of an object on a server. Opening it is one GET, which also fetches the `FirstRead`.
#pragma once

#include <memory>
#include <string>

#include "blazarr/store.h"
#include "store/http/client.h"
#include "store/http/download.h"

namespace blazarr::remote {

// The headers that hold an object's write history in each cloud: see store/bucket/write_history.h.
inline constexpr std::string_view kS3HistoryHeader = "x-amz-meta-blazarr-writes";
inline constexpr std::string_view kGoogleHistoryHeader = "x-goog-meta-blazarr-writes";
inline constexpr std::string_view kAzureHistoryHeader = "x-ms-meta-blazarr_writes";

class RemoteObject final : public Snapshot {
 public:
  // Null if the key has no value.
  static std::shared_ptr<const RemoteObject> open(const std::shared_ptr<Client>& client,
                                                  std::string_view key, FirstRead first);

  // Asks with If-None-Match, so that no bytes of that version come.
  static bool has_etag(Client& client, std::string_view key, std::string_view etag);

  RemoteObject(std::shared_ptr<Client> client, std::string_view key, const Response& response,
               FirstDownload download, RetryLimit::Time asked_at);

  const ObjectVersion& validators() const { return version_; }
  const std::string& write_history() const { return write_history_; }
  // Google's number for the version.
  const std::string& generation() const { return generation_; }

  std::uint64_t size() const override { return version_.size; }
  bool read(std::span<const ReadRequest> requests) const override;
  std::optional<ByteSpan> in_memory() const override;
  bool is_current() const override;
  bool reads_only_while_current() const override;
  std::uint64_t version() const override;
  std::string etag() const override { return version_.has_strong_etag() ? version_.etag : ""; }
  std::optional<Times> times() const override;

 private:
  bool copy_if_held(const ReadRequest& request) const;
  bool fetch_in_ranges(ReadRequest request) const;
  bool fetch(ReadRequest request) const;
  Response send_if_current(Call call) const;
  bool fetch_whole_for(const ReadRequest& request) const;

  std::shared_ptr<Client> client_;
  std::string key_;
  ObjectVersion version_;
  // Whether the server has sent a range of this version, and named the version.
  bool has_versioned_ranges_;
  std::string write_history_;
  std::string generation_;
  // The response's Date, and how much earlier than that the server may have read the key.
  std::string date_;
  std::chrono::seconds age_;
  ByteRange held_;
  Buffer<std::byte> bytes_;
  std::unique_ptr<const SpooledValue> spooled_;
  RetryLimit::Time opened_ = std::chrono::steady_clock::now();
};

}  // namespace blazarr::remote
