# The library that C++ users link: blazarr::blazarr, made of the objects of blazarr_core.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)

add_library(blazarr SHARED $<TARGET_OBJECTS:blazarr_core>)
add_library(blazarr::blazarr ALIAS blazarr)
target_compile_features(blazarr PUBLIC cxx_std_20)
target_include_directories(blazarr PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(blazarr PRIVATE ${blazarr_dependencies} ${CMAKE_DL_LIBS})
# nodelete: the pool's threads run this code for as long as the process lives.
target_link_options(blazarr PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
set_target_properties(blazarr PROPERTIES
  LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/blazarr)
install(TARGETS blazarr EXPORT blazarr)
install(DIRECTORY include/blazarr TYPE INCLUDE)
install(EXPORT blazarr NAMESPACE blazarr:: FILE blazarrConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(blazarrConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/blazarrConfigVersion.cmake DESTINATION ${package_dir})
