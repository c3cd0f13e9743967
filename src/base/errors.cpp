#include "blazarr/errors.h"

#include "base/text.h"

namespace blazarr {

Error::Error(std::string cause, std::string_view store, std::string_view key)
    : cause_(std::move(cause)) {
  locate(store, key);
}

void Error::locate(std::string_view store, std::string_view key) {
  if (!store_.empty()) return;
  store_ = store;
  if (key_.empty()) key_ = key;
  std::string place;
  if (!key_.empty()) place = "'" + key_ + "'";
  if (!store_.empty()) place += (key_.empty() ? "store '" : " in store '") + store_ + "'";
  message_ = printable(place.empty() ? cause_ : place + ": " + cause_);
}

}  // namespace blazarr
