lockstep_test(simulated_gpu_test DEPS lockstep_simulated_gpu)

find_path(CUDA_RUNTIME_HEADERS driver_types.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_RUNTIME_HEADERS)
  target_include_directories(simulated_gpu_test SYSTEM PRIVATE ${CUDA_RUNTIME_HEADERS})
endif()
