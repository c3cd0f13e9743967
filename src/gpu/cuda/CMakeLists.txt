# The CUDA back end, which the engine loads on first use. nvCOMP and cuFile are found in the toolkit,
# in a prefix of conda, or where pip puts them below a folder in CMAKE_PREFIX_PATH.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Others compile the one small kernel when they first run it.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)

if(SKBUILD)
  # pip spreads the packages of a build over several folders.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path[1:], sep=';', end='')"
    OUTPUT_VARIABLE packages COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND CMAKE_PREFIX_PATH ${packages})
endif()

function(blazarr_require_nvidia name header library folder package)
  find_path(BLAZARR_${name}_INCLUDE_DIR ${header}
    HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES ${folder}/include)
  find_library(BLAZARR_${name}_LIBRARY ${library}
    HINTS ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES ${folder}/lib ${folder}/lib64)
  if(NOT BLAZARR_${name}_INCLUDE_DIR OR NOT BLAZARR_${name}_LIBRARY)
    message(FATAL_ERROR "${library} or ${header} is missing. Run:\n"
                        "  pip install --target DIR '${package}'\nand add DIR to CMAKE_PREFIX_PATH.")
  endif()
  target_include_directories(blazarr_nvidia SYSTEM INTERFACE ${BLAZARR_${name}_INCLUDE_DIR})
  target_link_libraries(blazarr_nvidia INTERFACE ${BLAZARR_${name}_LIBRARY})
endfunction()

add_library(blazarr_nvidia INTERFACE)
target_include_directories(blazarr_nvidia INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(blazarr_nvidia INTERFACE CUDA::cudart_static)
blazarr_require_nvidia(NVCOMP nvcomp.h libnvcomp.so.5 nvidia/libnvcomp "nvidia-libnvcomp-cu13>=5.3,<6")
blazarr_require_nvidia(CUFILE cufile.h libcufile.so.0 nvidia/cu13 nvidia-cufile)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(blazarr_cuda MODULE ${sources})
target_link_libraries(blazarr_cuda PRIVATE blazarr_nvidia)
target_compile_options(blazarr_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:$<TARGET_PROPERTY:blazarr_warnings,INTERFACE_COMPILE_OPTIONS>>")
target_link_options(blazarr_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(blazarr_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)

if(SKBUILD)
  # NVIDIA's libraries are packages of their own, and never part of a wheel.
  set_target_properties(blazarr_cuda PROPERTIES
    INSTALL_RPATH "$ORIGIN/../nvidia/libnvcomp/lib64;$ORIGIN/../nvidia/cu13/lib")
  install(TARGETS blazarr_cuda LIBRARY DESTINATION blazarr)
elseif(BLAZARR_INSTALL)
  set_target_properties(blazarr_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS blazarr_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
