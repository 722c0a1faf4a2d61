# Only the code under test is instrumented. The rest is compiled as in any build, so ccache has it.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(instrumented ${sanitizers} -O1 -gline-tables-only -fno-omit-frame-pointer)
# Line counts are written only where LLVM_PROFILE_FILE names a place for them.
set(line_counts -fprofile-instr-generate=/dev/null)

function(lockstep_parser_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cc ${sources})
  target_compile_options(${name} PRIVATE ${instrumented} -fsanitize=fuzzer-no-link)
  target_link_options(${name} PRIVATE ${sanitizers} -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${ARG_DEPS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# The passes get edge coverage alone: comparisons mean nothing to a mutator that works on programs.
foreach(library lockstep_cuda_frontend lockstep_cuda_backend)
  get_target_property(folder ${library} SOURCE_DIR)
  file(GLOB_RECURSE passes ${folder}/*.cc)
  list(FILTER passes EXCLUDE REGEX "/backend/(codegen|runtime|planted)/")
  set_property(SOURCE ${passes} TARGET_DIRECTORY ${library} APPEND PROPERTY COMPILE_OPTIONS
               ${instrumented} ${line_counts} -fcoverage-mapping
               -fsanitize-coverage=inline-8bit-counters,pc-table)
endforeach()

add_executable(compiler_fuzzer compiler_fuzzer.cc)
target_link_options(compiler_fuzzer PRIVATE ${sanitizers} ${line_counts} -fsanitize=fuzzer)
target_link_libraries(compiler_fuzzer PRIVATE lockstep_cuda_frontend lockstep_generators
                                              lockstep_oracles)
set_target_properties(compiler_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_target(lockstep_fuzzers DEPENDS compiler_fuzzer)

# Each takes instrumented copies of its parser's files, which the linker prefers to the library's.
set(root ${PROJECT_SOURCE_DIR})
lockstep_parser_fuzzer(program_fuzzer DEPS lockstep_program SOURCES ${root}/program/bind_args.cc
                ${root}/program/check*.cc ${root}/program/from_proto.cc ${root}/program/proto_parse.cc)
lockstep_parser_fuzzer(ptx_fuzzer DEPS lockstep_cuda_device SOURCES ${root}/compiled/cuda/device/sim/ptx_*.cc
                ${root}/compiled/cuda/device/sim/decoder.cc ${root}/compiled/cuda/device/sim/linker.cc
                ${root}/compiled/cuda/device/sim/symbols.cc)
lockstep_parser_fuzzer(reply_fuzzer DEPS lockstep_external SOURCES ${root}/compiled/external/protocol.cc
                ${root}/program/observation_proto.cc)
add_custom_target(lockstep_parser_fuzzers DEPENDS program_fuzzer ptx_fuzzer reply_fuzzer)
