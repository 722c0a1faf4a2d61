lockstep_library(lockstep_test_support DEPS lockstep_program GTest::gmock)
