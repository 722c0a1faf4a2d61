
# Under the driver's name, so that nothing in a process that has loaded it can open the real one.
add_library(lockstep_stand_in SHARED stand_in/cuda.cc)
target_include_directories(lockstep_stand_in PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(lockstep_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
# It is loaded into Python, which has no sanitizer's runtime.
target_compile_options(lockstep_stand_in PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(lockstep_stand_in PRIVATE -fno-sanitize=all -s)

lockstep_library(lockstep_simulated_gpu EXCLUDE stand_in/
                 DEPS lockstep_cuda_device lockstep_external nlohmann_json::nlohmann_json)
add_custom_command(
  OUTPUT StandInFiles.embedded.cc
  COMMAND ${CMAKE_COMMAND} -DFUNCTION=StandInFiles -DFILES=libcuda.so.1 -DREAD_AS=HEX
          -DOUTPUT=StandInFiles.embedded.cc -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS lockstep_stand_in ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  VERBATIM)
target_sources(lockstep_simulated_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/StandInFiles.embedded.cc)
