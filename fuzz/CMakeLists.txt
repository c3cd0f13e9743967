# One libFuzzer program for each *_fuzzer.cpp. Needs clang and the `sanitize` preset.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)

add_library(blazarr_fuzz_harness OBJECT harness.cpp)
target_link_libraries(blazarr_fuzz_harness PUBLIC blazarr_core blazarr_warnings)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM fuzzer)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${fuzzer} PRIVATE blazarr_fuzz_harness)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${fuzzer})
endforeach()
