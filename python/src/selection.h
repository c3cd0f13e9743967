// Turns Python's indices into a `Selection`.
#pragma once

#include <vector>

#include "module.h"

namespace blazarr::python {

// What stands between the brackets of `array[...]`, and the arrays that its selection borrows.
class Key {
 public:
  Key(nb::handle key, int mode);

  const Selection& selection() const { return selection_; }
  // Whether a result without axes is a scalar. As in NumPy, an ellipsis keeps it an array.
  bool gives_scalar() const { return !has_ellipsis_; }

 private:
  Index convert(nb::handle item);
  Index convert_array(nb::handle item);

  Selection selection_;
  std::vector<nb::object> arrays_;
  bool has_ellipsis_ = false;
};

}  // namespace blazarr::python
