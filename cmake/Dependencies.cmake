# Everything is linked statically, so that the binary can be copied to a machine with only libc.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)

# Debian's Abseil exports only shared CMake targets; pkg-config also knows the archives.
pkg_check_modules(ABSEIL REQUIRED absl_statusor absl_strings absl_str_format absl_time
                  absl_flat_hash_map absl_flat_hash_set absl_cleanup absl_synchronization)
list(FILTER ABSEIL_STATIC_LIBRARIES INCLUDE REGEX "^absl_")
list(REMOVE_DUPLICATES ABSEIL_STATIC_LIBRARIES)
list(TRANSFORM ABSEIL_STATIC_LIBRARIES REPLACE "(.+)" "-l:lib\\1.a")
list(JOIN ABSEIL_STATIC_LIBRARIES " " abseil_archives)
add_library(lockstep_abseil INTERFACE)
target_include_directories(lockstep_abseil SYSTEM INTERFACE ${ABSEIL_INCLUDE_DIRS})
target_link_directories(lockstep_abseil INTERFACE ${ABSEIL_LIBRARY_DIRS})
target_link_libraries(lockstep_abseil INTERFACE
                      "-Wl,--start-group ${abseil_archives} -Wl,--end-group" Threads::Threads)

find_library(XXHASH_LIBRARY libxxhash.a REQUIRED)
