lockstep_test(cuda_frontend_test DEPS lockstep_cuda_frontend lockstep_generators lockstep_oracles
                                      lockstep_reference)
