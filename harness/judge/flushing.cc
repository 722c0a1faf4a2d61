#include "harness/judge/flushing.h"

#include "oracles/compare.h"
#include "program/status.h"
#include "program/subnormals.h"

namespace lockstep {

absl::Status JudgeFlushing(Target& target, const Program& program, RunOptions options,
                           const Observation& expected, const Observation& actual,
                           Comparison& comparison) {
  if (comparison.divergences.empty()) {
    comparison.divergences = Compare(program, RequiringSubnormals(expected), actual).divergences;
    if (!comparison.divergences.empty()) comparison.verdict = Verdict::kDiverged;
  } else {
    // A flushed operand can make a result of any size wrong, as in floor(-1e-40).
    if (!comparison.divergences.front().elements) return absl::OkStatus();
    options.keep_subnormals = true;
    ASSIGN_OR_RETURN(const Observation unflushed, target.Run(program, options));
    const bool is_cured =
        Compare(program, expected, unflushed).CountedVerdict(false) == Verdict::kAgree;
    if (!is_cured) return absl::OkStatus();
  }
  for (Divergence& divergence : comparison.divergences) {
    if (IsMinor(divergence.kind)) continue;
    divergence.plain_kind = divergence.kind;
    divergence.kind = DivergenceKind::kSubnormal;
    divergence.message += ", as subnormals are flushed to zero";
  }
  return absl::OkStatus();
}

}  // namespace lockstep
