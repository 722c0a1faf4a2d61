lockstep_library(lockstep_harness DEPS lockstep_compiled lockstep_corpus lockstep_generators
                                       lockstep_oracles lockstep_reference lockstep_reports)
