// The tests of a GPU that need no Python. The exit status is 3 if there is no GPU.
#include <gtest/gtest.h>

#include <iostream>

#include "blazarr/errors.h"
#include "gpu/library.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    blazarr::device::backend();
  } catch (const blazarr::UnsupportedError& error) {
    std::cout << error.what() << '\n';
    return 3;
  }
  return RUN_ALL_TESTS();
}
