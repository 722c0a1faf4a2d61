#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"

namespace lockstep {

// The second half of a piece of work.
struct Commit {
  // Runs on the thread of some job, and may use that job's resources. False ends the work.
  std::function<absl::StatusOr<bool>(int job)> apply;
  bool is_slow = false;  // Only `slow_per_job` of these may wait for their turn, for each job.
};

// The first half, which runs beside others. Nullopt: there is no such piece, nor any after it.
using Prepare = std::function<absl::StatusOr<std::optional<Commit>>(int64_t position, int job)>;

// Prepares the pieces from `first` on with `jobs` threads, and commits them one at a time, in
// order. So what is committed does not depend on `jobs`. An error ends the work in its turn.
// A job takes `batch_size` consecutive pieces at a time.
absl::Status RunInOrder(int jobs, int64_t first, const Prepare& prepare, int batch_size = 1,
                        int slow_per_job = 2);

}  // namespace lockstep
