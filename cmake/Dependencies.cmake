# Stops with the line that installs what is missing, unless all of these variables are true.
function(lockstep_require)
  foreach(found ${ARGN})
    if(NOT ${found})
      file(STRINGS ${PROJECT_SOURCE_DIR}/scripts/packages.txt packages REGEX "^[^#]")
      list(JOIN packages " " packages)
      message(FATAL_ERROR "Building Lockstep needs more than this machine has (${found} is not "
                          "set). On Debian or Ubuntu, type:\n  sudo apt-get install ${packages}\n")
    endif()
  endforeach()
endfunction()

include(CheckLanguage)
check_language(CXX)
lockstep_require(CMAKE_CXX_COMPILER)
enable_language(CXX)

# Everything is linked statically, so that the binary can be copied to a machine with only libc.
set(Protobuf_USE_STATIC_LIBS ON)
foreach(package Threads PkgConfig Protobuf CLI11 nlohmann_json)
  find_package(${package} QUIET)
  lockstep_require(${package}_FOUND)
endforeach()
find_library(XXHASH_LIBRARY libxxhash.a)
find_library(PUGIXML_LIBRARY libpugixml.a)
find_path(FP16_HEADERS fp16.h)

# Debian's Abseil exports only shared CMake targets; pkg-config also knows the archives.
pkg_check_modules(ABSEIL QUIET absl_statusor absl_strings absl_str_format absl_time
                  absl_flat_hash_map absl_flat_hash_set absl_cleanup absl_synchronization)
lockstep_require(ABSEIL_FOUND XXHASH_LIBRARY PUGIXML_LIBRARY FP16_HEADERS Protobuf_PROTOC_EXECUTABLE)
list(FILTER ABSEIL_STATIC_LIBRARIES INCLUDE REGEX "^absl_")
list(REMOVE_DUPLICATES ABSEIL_STATIC_LIBRARIES)
list(TRANSFORM ABSEIL_STATIC_LIBRARIES REPLACE "(.+)" "-l:lib\\1.a")
list(JOIN ABSEIL_STATIC_LIBRARIES " " abseil_archives)
add_library(lockstep_abseil INTERFACE)
target_include_directories(lockstep_abseil SYSTEM INTERFACE ${ABSEIL_INCLUDE_DIRS})
target_link_directories(lockstep_abseil INTERFACE ${ABSEIL_LIBRARY_DIRS})
target_link_libraries(lockstep_abseil INTERFACE
                      "-Wl,--start-group ${abseil_archives} -Wl,--end-group" Threads::Threads)
