# Unused parts of the static libstdc++ would otherwise ask for the very newest glibc.
add_link_options(-Wl,--gc-sections)

# CMake's own flags also name the header, by a full path that ccache cannot make relative.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -include-pch <PCH_FILE>)
endif()

# lockstep_precompiled(NAME HEADER...): a target that parses library headers once, for REUSE_FROM.
function(lockstep_precompiled name)
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE lockstep_abseil)
  # The result names this build folder. So ccache must not keep it, and must know it by the .sum
  # file, or checkouts in different places could share nothing.
  set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER "")
  file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum CONTENT "${ARGN}")
endfunction()

set(COMMON_HEADERS <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <mutex>
                   <numeric> <optional> <set> <span> <string> <unordered_map> <vector>
                   <absl/status/statusor.h> <absl/strings/match.h> <absl/strings/str_cat.h>
                   <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>)
lockstep_precompiled(library_headers ${COMMON_HEADERS})

# lockstep_library(NAME [EXCLUDE regex] [DEPS target...]): the library of every .cc under this folder.
function(lockstep_library name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "DEPS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  if(NOT sources)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARG_DEPS})
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_precompile_headers(${name} REUSE_FROM library_headers)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARG_DEPS})
endfunction()

# lockstep_embed(TARGET FUNCTION GLOB...): compiles the matching files into TARGET, as
# `std::vector<EmbeddedFile> lockstep::FUNCTION()` (see program/embedded_file.h).
function(lockstep_embed target function)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.embedded.cc)
  list(JOIN files "|" joined)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFILES=${joined} -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# lockstep_protos(TARGET GLOB...): compiles the matching schemas into TARGET.
function(lockstep_protos target)
  file(GLOB protos CONFIGURE_DEPENDS ${ARGN})
  foreach(proto ${protos})
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${proto})
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${PROJECT_BINARY_DIR}/generated/${relative})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/generated
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
              ${proto}
      DEPENDS ${proto}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

# lockstep_test(NAME [DEPS target...]): one GoogleTest binary of the .cc files in this folder.
function(lockstep_test name)
  cmake_parse_arguments(ARG "" "" "DEPS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  # Test bodies are slow to optimise and spend their time in the libraries.
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  target_link_libraries(${name} PRIVATE ${ARG_DEPS} lockstep_test_support GTest::gmock
                                        GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
