# Compiles each folder of a target as one file. Most of a small file's time goes into the headers,
# so this is several times as fast. Names in unnamed namespaces must differ within a folder.
# Configure with -DBLAZARR_UNITY=OFF to compile file by file.
option(BLAZARR_UNITY "Compile each folder as one file" ON)

function(blazarr_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${BLAZARR_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
