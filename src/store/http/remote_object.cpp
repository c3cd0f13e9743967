#include "store/http/remote_object.h"

#include <algorithm>
#include <cerrno>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/bytes.h"
#include "runtime/parallel.h"
#include "store/contract.h"

namespace blazarr::remote {
namespace {

// A response may have been slow to come, or have come from a cache that renews its Date.
std::chrono::seconds age_of(const Response& response, RetryLimit::Time asked_at) {
  const std::chrono::seconds cached(
      parse_number<std::uint32_t>(response.header("age")).value_or(0));
  return cached +
         std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - asked_at);
}

}  // namespace

std::shared_ptr<const RemoteObject> RemoteObject::open(const std::shared_ptr<Client>& client,
                                                       std::string_view key, FirstRead first) {
  const RetryLimit::Time asked_at = std::chrono::steady_clock::now();
  if (first.part == FirstRead::Part::kEnd && !client->has_suffix_ranges) first = {};
  FirstDownload download(first);
  Call call = {.key = key, .receiver = &download};
  const std::string range = range_header(first);
  if (!range.empty()) call.headers["range"] = range;
  Response response = client->send(call);
  // An empty value has no range, and some servers know none that counts from the end.
  const bool is_refused =
      response.status == 416 || response.status == 400 || response.status == 501;
  if (!range.empty() && (is_refused || (response.ok() && !download.size))) {
    call.headers.clear();
    response = client->send(call);
  }
  if (client->is_missing(response)) return nullptr;
  if (!response.ok() || !download.size) client->fail_to("read", key, response);
  // Some servers send a value whole if the range covers it.
  const bool ignores_range = !range.empty() && response.status != 206 &&
                             *download.size > std::max<std::uint64_t>(first.size, 1);
  if (ignores_range || !ObjectVersion::of(response, 0).has_strong_etag())
    client->has_versioned_ranges = false;
  return std::make_shared<RemoteObject>(client, key, response, std::move(download), asked_at);
}

bool RemoteObject::has_etag(Client& client, std::string_view key, std::string_view etag) {
  FirstDownload download({});
  const Response response = client.send(
      {.key = key,
       .headers = {{"if-none-match", std::string(etag)}, {"range", range_header(FirstRead())}},
       .receiver = &download});
  return response.status == 304 || (response.ok() && response.header("etag") == etag);
}

RemoteObject::RemoteObject(std::shared_ptr<Client> client, std::string_view key,
                           const Response& response, FirstDownload download,
                           RetryLimit::Time asked_at)
    : client_(std::move(client)),
      key_(key),
      version_(ObjectVersion::of(response, download.size.value())),
      has_versioned_ranges_(response.status == 206 && version_.has_strong_etag()),
      write_history_(
          first_given({response.header(kS3HistoryHeader), response.header(kGoogleHistoryHeader),
                       response.header(kAzureHistoryHeader)})),
      generation_(response.header("x-goog-generation")),
      date_(response.header("date")),
      age_(age_of(response, asked_at)),
      held_(download.held),
      bytes_(std::move(download.bytes)),
      spooled_(std::move(download.spooled)) {}

bool RemoteObject::read(std::span<const ReadRequest> requests) const {
  for (const ReadRequest& request : requests) check_within(request, size());
  for (const ReadRequest& request : requests) {
    if (copy_if_held(request)) continue;
    if (has_versioned_ranges_ ? fetch_in_ranges(request) : fetch(request)) {
      client_->read_conflicts.note_success(key_);
      continue;
    }
    if (!client_->read_conflicts.exhausted(key_, opened_, {})) return false;
    throw StoreError(EIO, "it changes whenever it is read, or the server's ETags are not steady",
                     client_->name(), key_);
  }
  return true;
}

std::optional<ByteSpan> RemoteObject::in_memory() const {
  if (held_.size != size()) return std::nullopt;
  return bytes_.span().first(size());
}

// Without a strong ETag the caller must open the key again, which costs no more than this check.
bool RemoteObject::is_current() const {
  if (!version_.has_strong_etag()) return false;
  const std::shared_ptr<const RemoteObject> latest = open(client_, key_, {});
  return latest && latest->version_.etag == version_.etag && latest->size() == size();
}

bool RemoteObject::reads_only_while_current() const {
  return version_.has_strong_etag() && !in_memory() && !spooled_;
}

std::uint64_t RemoteObject::version() const {
  if (!version_.has_strong_etag()) return 0;
  const std::uint64_t hash = std::hash<std::string>()(version_.etag + ' ' + std::to_string(size()));
  return std::max<std::uint64_t>(hash, 1);
}

std::optional<Snapshot::Times> RemoteObject::times() const {
  const auto written = parse_http_date(version_.last_modified);
  const auto date = parse_http_date(date_);
  if (!written || !date) return std::nullopt;
  return Times{.written = *written, .opened = *date - age_};
}

bool RemoteObject::copy_if_held(const ReadRequest& request) const {
  if (request.into.empty()) return true;
  if (spooled_) return spooled_->read({&request, 1});
  if (request.offset < held_.offset || request.offset + request.into.size() > held_.end()) {
    return false;
  }
  copy_bytes(bytes_.span().subspan(request.offset - held_.offset, request.into.size()),
             request.into.data());
  return true;
}

// One connection is slow, so a large read takes several. Each range is conditional on the version.
bool RemoteObject::fetch_in_ranges(ReadRequest request) const {
  if (request.offset >= held_.offset && request.offset < held_.end()) {
    const std::uint64_t count = held_.end() - request.offset;
    copy_if_held({.offset = request.offset, .into = request.into.first(count)});
    request = {.offset = held_.end(), .into = request.into.subspan(count)};
  }
  const std::uint64_t size = request.into.size();
  const std::uint64_t range_bytes = client_->range_bytes();
  if (range_bytes == 0 || size < range_bytes * 3 / 2) return fetch(request);
  const std::uint64_t step = ceil_divide(size, ceil_divide(size, range_bytes));
  const auto count = static_cast<std::int64_t>(ceil_divide(size, step));
  trace::count(trace::Counter::kRequests, count - 1);
  std::atomic<bool> is_current = true;
  // The threads of the loop around this one may all be waiting for the memory that this read holds.
  parallel_for(count, {.io_concurrency = client_->concurrency(), .has_own_io_threads = true},
               [&](std::int64_t i, std::int64_t) {
                 const std::uint64_t start = i * step;
                 const MutableByteSpan part =
                     request.into.subspan(start, std::min(step, size - start));
                 if (is_current && !fetch({.offset = request.offset + start, .into = part}))
                   is_current = false;
               });
  return is_current;
}

bool RemoteObject::fetch(ReadRequest request) const {
  while (!request.into.empty()) {
    RangeDownload download(version_, request);
    Call call = {.key = key_, .receiver = &download};
    call.headers["range"] = range_header(ByteRange{request.offset, request.into.size()});
    const Response response = send_if_current(call);
    if (response.status == 412 || response.status == 416 || client_->is_missing(response)) {
      return false;
    }
    if (!response.ok()) client_->fail_to("read", key_, response);
    if (download.outcome == RangeDownload::Outcome::kChanged) return false;
    if (download.outcome == RangeDownload::Outcome::kEncoded) return fetch_whole_for(request);
    request = {.offset = request.offset + download.filled,
               .into = request.into.subspan(download.filled)};
  }
  return true;
}

// Sends a read with If-Match. A 412 means a new version, or a server that wants its ETags unquoted.
Response RemoteObject::send_if_current(Call call) const {
  using Form = Client::EtagForm;
  if (!version_.has_strong_etag()) return client_->send(call);
  const Form form = client_->etag_form;
  const std::string_view bare = unquoted(version_.etag);
  call.headers["if-match"] = form == Form::kUnquoted ? bare : version_.etag;
  Response response = client_->send(call);
  if (form != Form::kUnknown) return response;
  if (response.ok()) client_->etag_form = Form::kAsGiven;
  if (response.status != 412 || bare == version_.etag) return response;
  call.headers["if-match"] = bare;
  Response second = client_->send(call);
  if (!second.ok() || second.header("etag") != version_.etag) return response;
  client_->etag_form = Form::kUnquoted;
  return second;
}

bool RemoteObject::fetch_whole_for(const ReadRequest& request) const {
  const auto whole = open(client_, key_, {.part = FirstRead::Part::kWhole, .size = size()});
  return whole && !whole->version_.differs_from(version_) && whole->copy_if_held(request);
}

}  // namespace blazarr::remote
