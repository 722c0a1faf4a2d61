lockstep_library(lockstep_program DEPS lockstep_abseil ${XXHASH_LIBRARY})
lockstep_protos(lockstep_program proto/*.proto)
lockstep_embed(lockstep_program OpSpecFiles ops/*.txtpb)
lockstep_embed(lockstep_program OpaqueOpFiles python/opaque_ops.txt)
