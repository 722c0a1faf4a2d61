#pragma once

#include <memory>
#include <string>

#include "harness/campaign/options.h"
#include "harness/campaign/program_source.h"

// Where `fuzz --guided` gets its programs. Both keep what they learn in the guided corpus.
namespace lockstep {

// For `cuda`: libFuzzer runs our passes in processes of its own, and each program that reaches new
// code or diverges there is sent on. While there is none, the seed's programs fill in.
absl::StatusOr<std::unique_ptr<ProgramSource>> MakeCoverageSource(const Generator& generator,
                                                                  const Options& options);

// For other targets: the programs with the most traits that have not been tested yet.
absl::StatusOr<std::unique_ptr<ProgramSource>> MakeNoveltySource(const Generator& generator,
                                                                 const Options& options,
                                                                 const std::string& target);

}  // namespace lockstep
