lockstep_library(lockstep_corpus DEPS lockstep_reports)
lockstep_embed(lockstep_corpus ConformanceFiles conformance/*.txtpb conformance/*/*.txtpb)
lockstep_embed(lockstep_corpus EntryFiles entries/*/*.txtpb entries/*/*.py)
lockstep_embed(lockstep_corpus ExpectedFailureFiles expected_failures.txtpb)
