#pragma once

#include <functional>
#include <optional>

#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

struct ShrinkOptions {
  // Runs a candidate on the reference: nullopt if it is invalid. The shrinker also uses it to learn
  // intermediate values, which it turns into inputs.
  std::function<std::optional<Observation>(const Program&)> evaluate;

  // Whether a valid candidate still fails in the same way. `job` is below `jobs`, and calls with
  // different jobs run at the same time.
  std::function<bool(const Program& candidate, const Observation& expected, int job)> still_fails;
  int jobs = 1;

  // Polled between candidates, for time limits and Ctrl-C. Optional.
  std::function<bool()> should_stop;
  // Called with each new best program, and what `evaluate` gave for it. Optional.
  std::function<void(const Program&, const Observation&)> on_progress;
};

struct ShrinkResult {
  Program program;
  int attempts = 0;  // Calls of `still_fails`.
  bool stopped_early = false;
  Observation expected;  // What `evaluate` gave for `program`, unless that is the one given.
};

// The smallest failing program found. It does not depend on `jobs`. `program` itself is never run
// unless it is small enough, so it may be past kMaxElements.
ShrinkResult Shrink(Program program, const ShrinkOptions& options);

}  // namespace lockstep
