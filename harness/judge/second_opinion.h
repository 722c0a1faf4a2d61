#pragma once

#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"

// Where the first bounds cannot settle a result, more runs of PyTorch eager do. Both functions give
// new bounds to compare with.
namespace lockstep {

using EagerRunner = std::function<absl::StatusOr<Observation>(const Program&)>;

// For a result within the reference's bounds. Narrows them where they are loose for another reason
// than rounding, eager has the exact value, and `actual` is far from it. Nullopt if nowhere.
absl::StatusOr<std::optional<Observation>> NarrowedByEager(const Program& program,
                                                           const Observation& expected,
                                                           const Observation& actual,
                                                           const EagerRunner& run_eager);

// For a result outside the tolerances around eager's. Widens them where eager's own result moves
// with a few roundings of the inputs, as it does at a kink or a tie, or where terms cancel.
absl::StatusOr<Observation> WidenedByNoise(const Program& program, Observation expected,
                                           const EagerRunner& run_eager);

}  // namespace lockstep
