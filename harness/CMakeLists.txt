# Each room links only those before it, so a hit flows one way.
foreach(room judge triage campaign commands)
  add_subdirectory(${room})
endforeach()

add_executable(lockstep main.cc)
target_compile_definitions(lockstep PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")
# The option parser is slow to optimise. But the linker keeps this file's copies of the standard
# library's templates for the whole program, so they must not be unoptimised.
target_compile_options(lockstep PRIVATE -O1)
target_link_libraries(lockstep PRIVATE lockstep_commands CLI11::CLI11)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# In a wheel the binary is a script, so that pip puts it on the PATH.
if(SKBUILD)
  install(TARGETS lockstep RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS lockstep)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/python/lockstep/dask_launcher.py TYPE BIN
          RENAME lockstep-dask)
endif()

if(LOCKSTEP_GUIDED)
  add_subdirectory(fuzzers)
endif()
