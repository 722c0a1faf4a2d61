foreach(folder cuda/device cuda/backend cuda/frontend external simulated_gpu torch)
  add_subdirectory(${folder})
endforeach()

lockstep_library(lockstep_compiled EXCLUDE "/" DEPS lockstep_cuda_frontend lockstep_torch
                                                    lockstep_external)
