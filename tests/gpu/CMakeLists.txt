# A back end that runs on the host, for tests only. BLAZARR_CUDA_LIBRARY makes the engine load it.
file(GLOB sources CONFIGURE_DEPENDS double/*.cpp)
add_library(blazarr_double MODULE ${sources})
target_include_directories(blazarr_double PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(blazarr_double PRIVATE blazarr_warnings
  blazarr_libdeflate_dev blazarr_liblz4_dev blazarr_libsnappy_dev blazarr_libzstd_dev)

add_dependencies(gpu_tests blazarr_double)
set_source_files_properties(double_test.cpp TARGET_DIRECTORY gpu_tests
  PROPERTIES COMPILE_DEFINITIONS BLAZARR_DOUBLE="$<TARGET_FILE:blazarr_double>")

# The programs in the bundle of `./dev gpu-check`. They load whichever back end they are given.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_executable(gpu_check EXCLUDE_FROM_ALL ${sources} path_test.cpp)
add_executable(gpu_bench EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/gpu.cpp)
foreach(program gpu_check gpu_bench)
  target_include_directories(${program} PRIVATE ..)
  target_link_libraries(${program} PRIVATE blazarr_core blazarr_warnings)
endforeach()
target_link_libraries(gpu_check PRIVATE GTest::gtest)
# Test code is slow to optimize and gains little from it.
target_compile_options(gpu_check PRIVATE -O0)

if(BLAZARR_CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(cuda_tests nvcomp_test.cpp ${PROJECT_SOURCE_DIR}/src/gpu/cuda/batched.cpp)
  target_link_libraries(cuda_tests PRIVATE blazarr_nvidia blazarr_warnings
    GTest::gtest_main ${CMAKE_DL_LIBS})
  target_compile_definitions(cuda_tests PRIVATE BLAZARR_BACKEND="$<TARGET_FILE:blazarr_cuda>")
  add_dependencies(cuda_tests blazarr_cuda)
  add_test(NAME cuda COMMAND cuda_tests --gtest_brief=1)
endif()
