find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
target_link_libraries(_core PRIVATE blazarr_core blazarr_warnings Python::NumPy)
# GCC takes a reference that nanobind casts out of a temporary handle for a dangling one.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_compile_options(_core PRIVATE -Wno-dangling-reference)
endif()
blazarr_compile_by_folder(_core)
set_source_files_properties(src/module.cpp PROPERTIES
  COMPILE_DEFINITIONS BLAZARR_VERSION="${PROJECT_VERSION}")
# Nothing of ours is exported, so that other copies of the codec libraries can share the process.
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION blazarr)
else()
  set(BLAZARR_PACKAGE_DIR ${CMAKE_CURRENT_SOURCE_DIR} CACHE PATH "What gets blazarr/_core.so")
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${BLAZARR_PACKAGE_DIR}/blazarr)
endif()
