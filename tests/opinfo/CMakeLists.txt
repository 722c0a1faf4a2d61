lockstep_test(opinfo_test DEPS lockstep_opinfo)
