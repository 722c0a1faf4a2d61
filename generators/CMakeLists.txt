lockstep_library(lockstep_generators DEPS lockstep_program lockstep_reference)
lockstep_protos(lockstep_generators proto/*.proto)
lockstep_embed(lockstep_generators ProfileFiles profiles/*.txtpb)
lockstep_embed(lockstep_generators BlockFiles blocks/*.txt)
