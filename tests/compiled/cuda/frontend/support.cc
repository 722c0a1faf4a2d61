#include "tests/compiled/cuda/frontend/support.h"

#include "compiled/cuda/frontend/cuda_target.h"
#include "oracles/compare.h"
#include "reference/evaluate.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda {

Program WithCalls(const std::string& body, const std::vector<std::string>& inputs) {
  Program program = testing::Sketch(inputs[0] + "\n" + body);
  for (size_t i = 1; i < inputs.size(); ++i) {
    program.calls.push_back(testing::Sketch(inputs[i] + "\n" + body).calls[0]);
  }
  return program;
}

Observation RunAt(const Program& program, const std::string& stage, const std::string& fault) {
  const auto target = MakeCudaTarget({.device = "sim", .fault = fault});
  const absl::StatusOr<Observation> observation =
      target.ok() ? (*target)->Run(program, {.stage = stage}) : target.status();
  EXPECT_OK(observation);
  return observation.value_or(Observation{});
}

std::string Disagreement(const Program& program, const std::string& stage,
                         const std::string& fault) {
  const absl::StatusOr<Observation> expected = Evaluate(program);
  EXPECT_OK(expected);
  if (!expected.ok()) return "";
  const Comparison comparison = Compare(program, *expected, RunAt(program, stage, fault));
  if (comparison.verdict == Verdict::kAgree) return "";
  return comparison.divergences.empty() ? VerdictName(comparison.verdict)
                                        : comparison.divergences[0].message;
}

}  // namespace lockstep::cuda
