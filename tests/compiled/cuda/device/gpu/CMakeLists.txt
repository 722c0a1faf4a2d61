# A binary of its own: it exports the driver's symbols, which would shadow a real driver's.
lockstep_test(fake_gpu_test DEPS lockstep_cuda_device)
set_target_properties(fake_gpu_test PROPERTIES ENABLE_EXPORTS ON)

find_path(CUDA_HEADERS cublas_v2.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(fake_gpu_test SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
