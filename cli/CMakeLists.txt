# The blazarr program, on the public API alone.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(blazarr_cli ${sources})
set_target_properties(blazarr_cli PROPERTIES OUTPUT_NAME blazarr)
target_link_libraries(blazarr_cli PRIVATE blazarr_libcli11_dev blazarr_libfmt_dev blazarr_warnings)
blazarr_compile_by_folder(blazarr_cli)
# CLI11 is slow to optimize, and runs once.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS BLAZARR_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

if(BLAZARR_INSTALL)
  target_link_libraries(blazarr_cli PRIVATE blazarr::blazarr)
  file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(blazarr_cli PROPERTIES INSTALL_RPATH $ORIGIN/${library_dir})
  install(TARGETS blazarr_cli)
else()
  target_link_libraries(blazarr_cli PRIVATE blazarr_core)
endif()
if(SKBUILD)
  install(TARGETS blazarr_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
