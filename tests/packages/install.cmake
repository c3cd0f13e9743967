# Installs the library, then builds and runs examples/ against that copy, as a user would.
cmake_minimum_required(VERSION 3.25)

set(work ${BUILD}/install-test)
file(REMOVE_RECURSE ${work})

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
run(${CMAKE_COMMAND} -S ${ROOT}/examples -B ${work}/build -G ${GENERATOR}
  -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${work}/prefix)
run(${CMAKE_COMMAND} --build ${work}/build)

execute_process(COMMAND ${work}/build/quickstart ${work}/ocean.zarr
  OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
if(NOT printed STREQUAL "300 301 302 303 304\n")
  message(SEND_ERROR "quickstart printed: ${printed}")
endif()

run(${work}/prefix/bin/blazarr verify ${work}/ocean.zarr)

file(GLOB_RECURSE library ${work}/prefix/libblazarr.so)
execute_process(COMMAND ${NM} --dynamic --defined-only --demangle ${library}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[0-9a-f]+ . ([a-z ]+ for )?blazarr::[^\n]*\n" "" foreign "${symbols}")
if(foreign OR symbols MATCHES "blazarr::(parallel_for|FileSystem)")
  message(SEND_ERROR "the library exports more than its API:\n${symbols}")
endif()
