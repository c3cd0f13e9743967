# Finds the system libraries. Nothing is vendored or downloaded.

set(blazarr_missing_packages "")
set(blazarr_dependencies "")

# Adds `header` and, unless it is empty, `library` to blazarr_dependencies.
function(blazarr_require package header library)
  string(MAKE_C_IDENTIFIER "${package}" id)
  if(TARGET blazarr_${id}) # a package's second library
    set(id ${id}_${library})
  endif()
  find_path(BLAZARR_${id}_INCLUDE_DIR "${header}")
  mark_as_advanced(BLAZARR_${id}_INCLUDE_DIR)
  if(library)
    find_library(BLAZARR_${id}_LIBRARY "${library}")
    mark_as_advanced(BLAZARR_${id}_LIBRARY)
  endif()
  if(NOT BLAZARR_${id}_INCLUDE_DIR OR (library AND NOT BLAZARR_${id}_LIBRARY))
    set(blazarr_missing_packages ${blazarr_missing_packages} ${package} PARENT_SCOPE)
    return()
  endif()
  add_library(blazarr_${id} INTERFACE IMPORTED)
  target_include_directories(blazarr_${id} INTERFACE "${BLAZARR_${id}_INCLUDE_DIR}")
  target_link_libraries(blazarr_${id} INTERFACE ${BLAZARR_${id}_LIBRARY})
  set(blazarr_dependencies ${blazarr_dependencies} blazarr_${id} PARENT_SCOPE)
endfunction()

blazarr_require(libblosc-dev blosc.h blosc)
blazarr_require(libbz2-dev bzlib.h bz2)
blazarr_require(libcli11-dev CLI/CLI.hpp "")
blazarr_require(libcurl4-openssl-dev curl/curl.h curl)
blazarr_require(libdeflate-dev libdeflate.h deflate)
blazarr_require(libflatbuffers-dev flatbuffers/flexbuffers.h flatbuffers)
blazarr_require(libfmt-dev fmt/format.h fmt)
blazarr_require(libhwy-dev hwy/highway.h hwy)
blazarr_require(liblz4-dev lz4.h lz4)
blazarr_require(liblzma-dev lzma.h lzma)
blazarr_require(libpugixml-dev pugixml.hpp pugixml)
blazarr_require(libsnappy-dev snappy.h snappy)
blazarr_require(libssl-dev openssl/evp.h crypto)
blazarr_require(libssl-dev openssl/ssl.h ssl)
# The system's zstd may be old and slow. The environment variable ZSTD_ROOT may name the prefix of a
# newer, static one.
if(DEFINED ENV{ZSTD_ROOT} AND EXISTS "$ENV{ZSTD_ROOT}/lib/libzstd.a")
  set(BLAZARR_libzstd_dev_INCLUDE_DIR "$ENV{ZSTD_ROOT}/include")
  set(BLAZARR_libzstd_dev_LIBRARY "$ENV{ZSTD_ROOT}/lib/libzstd.a")
endif()
blazarr_require(libzstd-dev zstd.h zstd)
blazarr_require(nlohmann-json3-dev nlohmann/json.hpp "")

if(blazarr_missing_packages)
  list(REMOVE_DUPLICATES blazarr_missing_packages)
  list(JOIN blazarr_missing_packages " " packages)
  message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}")
endif()

find_package(Threads REQUIRED)
list(APPEND blazarr_dependencies Threads::Threads)
