lockstep_test(gpu_test DEPS lockstep_cuda_frontend lockstep_generators lockstep_oracles)
target_sources(gpu_test PRIVATE ../compiled/cuda/backend/random_case.cc
                                ../compiled/cuda/backend/support.cc)
