lockstep_library(lockstep_cuda_device DEPS lockstep_program ${CMAKE_DL_LIBS})
