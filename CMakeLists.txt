cmake_minimum_required(VERSION 3.25)
project(Lockstep VERSION 0.1.0 LANGUAGES NONE)

option(LOCKSTEP_TESTS "Build the tests and benchmarks" ON)
option(LOCKSTEP_WERROR "Treat warnings as errors" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)

# Assertions stay on: a harness that judges compilers must not run past a broken invariant.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# With clang, libstdc++ 12's own std::stable_sort draws a deprecation warning.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                    -Wno-deprecated-declarations $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>)
# Contraction would make the reference's bounds and the generator's choices depend on the CPU.
add_compile_options(-ffp-contract=off)
add_link_options(-static-libstdc++ -static-libgcc)

include(cmake/Targets.cmake)

foreach(folder program reference python compiled generators oracles reports corpus harness)
  add_subdirectory(${folder})
endforeach()

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
