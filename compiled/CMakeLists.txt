foreach(folder cuda/device cuda/backend cuda/frontend external torch)
  add_subdirectory(${folder})
endforeach()

add_library(lockstep_compiled INTERFACE)
target_link_libraries(lockstep_compiled INTERFACE lockstep_cuda_frontend lockstep_torch
                                                  lockstep_external)
