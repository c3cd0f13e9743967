#include "store/bucket/write_history.h"

#include <fmt/format.h>

#include "base/ascii.h"
#include "os/process.h"
#include "store/http/digest.h"

namespace blazarr::remote {
namespace {

constexpr std::string_view kNothing = "new";
// The names take about 1 KB of the 2 KB that S3 allows for metadata.
constexpr int kMaxNames = 64;

std::string history_of(const RemoteObject* object) {
  if (object == nullptr) return std::string(kNothing);
  if (is_word(object->write_history(), ".")) return object->write_history();
  return hex(sha256(object->validators().etag).substr(0, 8));
}

}  // namespace

WriteHistory::WriteHistory(const RemoteObject* base) {
  text_ = name_ = random_token();
  const std::string history = history_of(base);
  std::string_view names = history;
  base_name_ = names.substr(0, names.find('.'));
  for (int count = 1; count < kMaxNames && !names.empty(); ++count) {
    text_ += fmt::format(".{:.16}", take_until(names, '.'));
  }
}

std::optional<bool> WriteHistory::led_to(const RemoteObject* latest) const {
  const std::string history = history_of(latest);
  for (std::string_view names = history; !names.empty();) {
    const std::string_view name = take_until(names, '.');
    if (name == name_) return true;
    if (name == base_name_ || name == kNothing) return false;
  }
  return std::nullopt;
}

}  // namespace blazarr::remote
