// The library's own way into the public handles, such as `Array`, whose state is private.
#pragma once

#include <memory>
#include <utility>

#include "blazarr/common.h"

namespace blazarr {

struct detail::Handles {
  template <class Handle>
  static auto& state(const Handle& handle) {
    return *handle.state_;
  }

  template <class Handle, class State>
  static Handle make(std::shared_ptr<State> state) {
    return Handle(std::move(state));
  }
};

template <class Handle>
auto& state_of(const Handle& handle) {
  return detail::Handles::state(handle);
}

template <class Handle>
Handle handle_to(std::shared_ptr<typename Handle::State> state) {
  return detail::Handles::make<Handle>(std::move(state));
}

// A handle to a new state.
template <class Handle, class... Arguments>
Handle make_handle(Arguments&&... arguments) {
  return handle_to<Handle>(
      std::make_shared<typename Handle::State>(std::forward<Arguments>(arguments)...));
}

}  // namespace blazarr
