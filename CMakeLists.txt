cmake_minimum_required(VERSION 3.25)

# One level for every way of building, so that what is measured is what is installed.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of release builds")
endif()

project(blazarr VERSION 0.2.0 DESCRIPTION "A fast, safe engine for Zarr arrays" LANGUAGES CXX)

option(BLAZARR_INSTALL "Build the shared library, and install it with its headers" ON)
option(BLAZARR_CUDA "Build the CUDA back end (needs CUDA 13, nvCOMP 5 and cuFile)" OFF)
option(BLAZARR_TESTS "Build the C++ tests" OFF)
option(BLAZARR_PYTHON "Build the Python module" OFF)
option(BLAZARR_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)
include(cmake/Unity.cmake)

add_library(blazarr_warnings INTERFACE)
target_compile_options(blazarr_warnings INTERFACE
  -Wall -Wextra -Wshadow
  # GCC 12 and 13 see uninitialized members in every std::variant and std::optional that is moved.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>
  $<$<BOOL:${BLAZARR_WERROR}>:-Werror>)

# The engine with its internal headers, for the tests and the Python module.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/gpu/cuda/[^/]*$")
add_library(blazarr_core STATIC ${sources})
target_include_directories(blazarr_core PUBLIC include src)
target_link_libraries(blazarr_core PUBLIC ${blazarr_dependencies} PRIVATE blazarr_warnings ${CMAKE_DL_LIBS})
# Without fused multiply-adds, every processor computes the same values.
target_compile_options(blazarr_core PRIVATE -fno-semantic-interposition -ffp-contract=off)
if(BLAZARR_libzstd_dev_LIBRARY MATCHES "\\.a$") # its unstable API cannot then change under us
  target_compile_definitions(blazarr_core PRIVATE ZSTD_STATIC_LINKING_ONLY)
endif()
# These are plain loops over elements, which g++ vectorizes at -O2 only when asked.
set_source_files_properties(
  src/kernel/convert.cpp src/kernel/downsample.cpp src/kernel/elementwise.cpp
  src/codec/filters/bitround.cpp src/codec/filters/float_math.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize>)
blazarr_compile_by_folder(blazarr_core)
# Highway includes such a file once for each instruction set.
set_source_files_properties(
  src/kernel/copy_rows.cpp src/kernel/downsample.cpp src/kernel/elementwise.cpp
  src/kernel/locate.cpp src/kernel/lz4.cpp src/kernel/shuffle.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(BLAZARR_INSTALL)
  include(cmake/SharedLibrary.cmake)
endif()
if(BLAZARR_INSTALL OR BLAZARR_PYTHON)
  add_subdirectory(cli)
endif()
if(BLAZARR_CUDA)
  add_subdirectory(src/gpu/cuda)
endif()
if(BLAZARR_PYTHON)
  add_subdirectory(python)
endif()
if(BLAZARR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
