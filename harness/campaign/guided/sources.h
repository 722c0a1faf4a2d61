#pragma once

#include <memory>
#include <string>

#include "harness/campaign/example_programs.h"
#include "harness/campaign/options.h"
#include "harness/campaign/program_source.h"

// Where `fuzz --guided` gets its programs. Both keep what they learn in the guided corpus.
namespace lockstep {

// For `cuda`: libFuzzer runs our passes in processes of its own, and each program that reaches new
// code or diverges there is sent on. While there is none, the seed's programs fill in.
absl::StatusOr<std::unique_ptr<ProgramSource>> MakeCoverageSource(const Generator& generator,
                                                                  const Options& options);

// For other targets: keeps and mutates the programs that reach a new part of the compiler or, if it
// reports none, that have a new trait. `examples` may be null.
absl::StatusOr<std::unique_ptr<ProgramSource>> MakeReachSource(
    const Generator& generator, const Options& options, const std::string& target,
    std::unique_ptr<ExamplePrograms> examples);

}  // namespace lockstep
