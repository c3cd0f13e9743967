# A toolchain file that picks Clang: version 19, or else the newest. ./dev has the same order.
find_program(CMAKE_CXX_COMPILER REQUIRED
  NAMES clang++-19 clang++-22 clang++-21 clang++-20 clang++-18 clang++-17 clang++-16 clang++)
