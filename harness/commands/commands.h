#pragma once

#include "absl/status/statusor.h"
#include "harness/campaign/options.h"
#include "reports/conclusion.h"

// The commands of `lockstep`. InvalidArgument becomes kBadInput, and any other error kBroken.
namespace lockstep::commands {

using Result = absl::StatusOr<ExitCode>;

Result Check(const Options& options);
Result Fuzz(const Options& options);
Result Conform(const Options& options);
Result Replay(const Options& options);
Result Shrink(const Options& options);
Result Show(const Options& options);
Result Generate(const Options& options);
Result Import(const Options& options);
Result Merge(const Options& options);
Result Report(const Options& options);
Result Accept(const Options& options);
Result Ops(const Options& options);
Result Doctor(const Options& options);
Result ListFaults(const Options& options);

// Serves the `cuda` target to a supervisor on standard input and output.
Result Worker(const Options& options);
Result Launches(const Options& options);

}  // namespace lockstep::commands
