lockstep_library(lockstep_cuda_frontend DEPS lockstep_cuda_backend)
set_source_files_properties(cuda_target.cc PROPERTIES COMPILE_DEFINITIONS
                                                      LOCKSTEP_CUDA_VERSION="${PROJECT_VERSION}")
