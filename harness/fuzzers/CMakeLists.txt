# Only the code under test is instrumented. The rest is compiled as in any build, so ccache has it.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(instrumented ${sanitizers} -O1 -gline-tables-only -fno-omit-frame-pointer)
# Line counts are written only where LLVM_PROFILE_FILE names a place for them.
set(line_counts -fprofile-instr-generate=/dev/null)

function(lockstep_parser_fuzzer name)
  cmake_parse_arguments(ARG "" "IN" "SOURCES;DEPS" ${ARGN})
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/${ARG_IN}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cc ${sources})
  target_compile_options(${name} PRIVATE ${instrumented} -fsanitize=fuzzer-no-link)
  target_link_options(${name} PRIVATE ${sanitizers} -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${ARG_DEPS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# The passes get edge coverage alone: comparisons mean nothing to a mutator that works on programs.
# The host evaluator is no pass, and its loops over elements would take most of the time. Planted
# faults must not steer the search.
foreach(library lockstep_cuda_frontend lockstep_cuda_backend)
  get_target_property(folder ${library} SOURCE_DIR)
  file(GLOB_RECURSE passes ${folder}/*.cc)
  list(FILTER passes EXCLUDE REGEX "/backend/(codegen|runtime|host)/|/host_tensor|/planted/")
  set_property(SOURCE ${passes} TARGET_DIRECTORY ${library} APPEND PROPERTY COMPILE_OPTIONS
               ${instrumented} ${line_counts} -fcoverage-mapping
               -fsanitize-coverage=inline-8bit-counters,pc-table)
  set_property(SOURCE ${passes} TARGET_DIRECTORY ${library} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endforeach()

add_executable(compiler_fuzzer compiler_fuzzer.cc)
target_link_options(compiler_fuzzer PRIVATE ${sanitizers} ${line_counts} -fsanitize=fuzzer)
target_link_libraries(compiler_fuzzer PRIVATE lockstep_cuda_frontend lockstep_generators
                                              lockstep_oracles)
set_target_properties(compiler_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_target(lockstep_fuzzers DEPENDS compiler_fuzzer)

# Each takes instrumented copies of its parser's files, which the linker prefers to the library's.
lockstep_parser_fuzzer(program_fuzzer DEPS lockstep_program IN program
                       SOURCES bind_args.cc check*.cc data.cc from_proto.cc listing.cc proto_parse.cc
                               proto_print.cc shape.cc)
lockstep_parser_fuzzer(ptx_fuzzer DEPS lockstep_cuda_device IN compiled/cuda/device/sim
                       SOURCES decoder.cc linker.cc ptx_*.cc sim_device.cc symbols.cc *_ops.cc)
lockstep_parser_fuzzer(reply_fuzzer DEPS lockstep_external IN .
                       SOURCES compiled/external/protocol.cc program/data.cc
                               program/observation_proto.cc program/shape.cc)
add_custom_target(lockstep_parser_fuzzers DEPENDS program_fuzzer ptx_fuzzer reply_fuzzer)
