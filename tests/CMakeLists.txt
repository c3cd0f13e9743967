find_package(GTest REQUIRED)

# One program for each folder, which tests the layer of that name.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(FILTER tests EXCLUDE REGEX "^gpu/(native/|nvcomp_test)")
foreach(test IN LISTS tests)
  string(REGEX MATCH "^[^/]+" layer ${test})
  if(NOT TARGET ${layer}_tests)
    add_executable(${layer}_tests)
    target_include_directories(${layer}_tests PRIVATE .)
    target_link_libraries(${layer}_tests PRIVATE blazarr_core blazarr_warnings GTest::gmock_main)
    # Test code is slow to optimize and gains nothing from it.
    target_compile_options(${layer}_tests PRIVATE -O0)
    list(APPEND layers ${layer})
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  endif()
  target_sources(${layer}_tests PRIVATE ${test})
endforeach()
foreach(layer IN LISTS layers)
  blazarr_compile_by_folder(${layer}_tests)
endforeach()

add_subdirectory(gpu)

add_test(NAME layering COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake)

if(BLAZARR_INSTALL)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DNM=${CMAKE_NM} -P ${CMAKE_CURRENT_SOURCE_DIR}/packages/install.cmake)
endif()
