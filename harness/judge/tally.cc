#include "harness/judge/tally.h"

#include "absl/strings/str_cat.h"
#include "program/features.h"

namespace lockstep {
namespace {

std::string PairName(Family a, Family b) { return absl::StrCat(FamilyName(a), "+", FamilyName(b)); }

void CountFeatures(const Program& program, Counts& counts) {
  const Features features = AnalyseFeatures(program);
  for (const std::string& op : features.ops) counts["ops"][op] = 1;
  for (const Family a : kFamilies) {
    counts["families"][FamilyName(a)] = features.families.contains(a);
    for (const Family b : kFamilies) {
      if (a >= b) continue;
      const std::string pair = PairName(a, b);
      counts["pairs"][pair] = features.families.contains(a) && features.families.contains(b);
      counts["interacting_pairs"][pair] = features.interactions.contains({a, b});
    }
  }
}

void CountElements(const std::string& what, const ElementCounts& all,
                   const std::map<DType, ElementCounts>& by_dtype, Counts& counts) {
  Tally& compared = counts[what + "_compared"] = {{"all", all.compared}};
  Tally& undecided = counts[what + "_undecided"] = {{"all", all.undecided}};
  for (const auto& [dtype, elements] : by_dtype) {
    compared[DTypeName(dtype)] = elements.compared;
    undecided[DTypeName(dtype)] = elements.undecided;
  }
}

}  // namespace

Counts CountsOf(const Trial& trial, const Comparison& comparison, bool count_minor) {
  Counts counts;
  const Verdict verdict = comparison.CountedVerdict(count_minor);
  if (verdict != comparison.verdict) {
    counts["minor"][KindName(comparison.divergences.front().kind)] = 1;
  }
  counts["verdicts"][VerdictName(verdict)] = 1;
  if (!WasCompared(verdict)) {
    counts[VerdictName(verdict)][comparison.reason] = 1;
  }
  counts["judged"] = {{"with_gradients", comparison.gradients.compared > 0},
                      {"against_eager", trial.against_eager}};
  if (comparison.lacks_gradients) {
    counts["judged"][comparison.reason == kNoGradients ? "lacking_gradients" : "forward_only"] = 1;
  }
  CountElements("values", comparison.values, comparison.values_by_dtype, counts);
  CountElements("gradients", comparison.gradients, comparison.gradients_by_dtype, counts);
  CountFeatures(trial.program, counts);
  return counts;
}

}  // namespace lockstep
