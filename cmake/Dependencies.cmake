# Finds the system libraries. Nothing is vendored or downloaded.

set(blazarr_dependencies "")
if(DEFINED ENV{CONDA_PREFIX})
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()

# Adds `header` and, unless it is empty, `library` to blazarr_dependencies. `package` is its name for
# apt, and the last two are those for dnf and conda.
function(blazarr_require package header library dnf conda)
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
    set(blazarr_missing_apt ${blazarr_missing_apt} ${package} PARENT_SCOPE)
    set(blazarr_missing_dnf ${blazarr_missing_dnf} ${dnf} PARENT_SCOPE)
    set(blazarr_missing_conda ${blazarr_missing_conda} ${conda} PARENT_SCOPE)
    return()
  endif()
  add_library(blazarr_${id} INTERFACE IMPORTED)
  target_include_directories(blazarr_${id} INTERFACE "${BLAZARR_${id}_INCLUDE_DIR}")
  target_link_libraries(blazarr_${id} INTERFACE ${BLAZARR_${id}_LIBRARY})
  set(blazarr_dependencies ${blazarr_dependencies} blazarr_${id} PARENT_SCOPE)
endfunction()

blazarr_require(libblosc-dev blosc.h blosc blosc-devel blosc)
blazarr_require(libbz2-dev bzlib.h bz2 bzip2-devel bzip2)
blazarr_require(libcli11-dev CLI/CLI.hpp "" cli11-devel cli11)
blazarr_require(libcurl4-openssl-dev curl/curl.h curl libcurl-devel libcurl)
blazarr_require(libdeflate-dev libdeflate.h deflate libdeflate-devel libdeflate)
blazarr_require(libflatbuffers-dev flatbuffers/flexbuffers.h "" flatbuffers-devel flatbuffers)
blazarr_require(libfmt-dev fmt/format.h fmt fmt-devel fmt)
blazarr_require(libhwy-dev hwy/highway.h hwy highway-devel libhwy)
blazarr_require(liblz4-dev lz4.h lz4 lz4-devel lz4-c)
blazarr_require(liblzma-dev lzma.h lzma xz-devel liblzma-devel)
blazarr_require(libpugixml-dev pugixml.hpp pugixml pugixml-devel pugixml)
blazarr_require(libsnappy-dev snappy.h snappy snappy-devel snappy)
blazarr_require(libssl-dev openssl/evp.h crypto openssl-devel openssl)
blazarr_require(libssl-dev openssl/ssl.h ssl openssl-devel openssl)
# The system's zstd may be old and slow. The environment variable ZSTD_ROOT may name the prefix of a
# newer, static one.
if(DEFINED ENV{ZSTD_ROOT} AND EXISTS "$ENV{ZSTD_ROOT}/lib/libzstd.a")
  set(BLAZARR_libzstd_dev_INCLUDE_DIR "$ENV{ZSTD_ROOT}/include")
  set(BLAZARR_libzstd_dev_LIBRARY "$ENV{ZSTD_ROOT}/lib/libzstd.a")
endif()
blazarr_require(libzstd-dev zstd.h zstd libzstd-devel zstd)
blazarr_require(nlohmann-json3-dev nlohmann/json.hpp "" json-devel nlohmann_json)

if(blazarr_missing_apt)
  foreach(tool apt dnf conda)
    list(REMOVE_DUPLICATES blazarr_missing_${tool})
    list(JOIN blazarr_missing_${tool} " " ${tool})
  endforeach()
  message(FATAL_ERROR "Libraries are missing. Run one of these. On RHEL, dnf needs EPEL and CRB.\n"
                      "  sudo apt-get install ${apt}\n"
                      "  sudo dnf install ${dnf}\n"
                      "  conda install --channel conda-forge ${conda}")
endif()

find_package(Threads REQUIRED)
list(APPEND blazarr_dependencies Threads::Threads)
