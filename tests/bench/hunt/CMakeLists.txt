add_executable(regroup EXCLUDE_FROM_ALL regroup.cc)
target_link_libraries(regroup PRIVATE lockstep_triage)
set_target_properties(regroup PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
