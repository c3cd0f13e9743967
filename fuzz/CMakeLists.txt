# One libFuzzer program for each *_fuzzer.cpp. They link only in the `sanitize` preset; the others
# have them so that clang-tidy knows their flags.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)

add_library(blazarr_fuzz_harness OBJECT harness.cpp)
target_link_libraries(blazarr_fuzz_harness PUBLIC blazarr_core blazarr_warnings)
target_include_directories(blazarr_fuzz_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM fuzzer)
  add_executable(${fuzzer} ${source})
  target_link_libraries(${fuzzer} PRIVATE blazarr_fuzz_harness)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${fuzzer})
endforeach()
