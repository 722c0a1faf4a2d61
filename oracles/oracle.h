#pragma once

#include <string>

#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// One call as the two sides saw it. Both have the same number of outputs.
struct CallPair {
  const Program& program;
  int index;
  const CallObservation& expected;
  const CallObservation& actual;

  const Call& call() const { return program.calls[index]; }
  std::string OutputName(size_t output) const;
  // A divergence in this call, with the call named in its message if there are several.
  Divergence Diverged(DivergenceKind kind, size_t subject, const std::string& message) const;
};

// Each oracle adds what it finds, and what it compared, to `result`.
void CheckOutputs(const CallPair& pair, Comparison& result);
void CheckStorages(const CallPair& pair, Comparison& result);
void CheckGradients(const CallPair& pair, Comparison& result);
void CheckAliasing(const CallPair& pair, Comparison& result);
void CheckStrides(const CallPair& pair, Comparison& result);

}  // namespace lockstep
