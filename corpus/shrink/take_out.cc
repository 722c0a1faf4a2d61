#include "corpus/shrink/take_out.h"

#include <algorithm>
#include <array>

#include "corpus/shrink/reducer.h"
#include "program/check.h"
#include "program/edit.h"
#include "program/linear_rules.h"

namespace lockstep::shrink {
namespace {

std::optional<Program> BestStep(Reducer reducer, const Context& context, const Measure& unwanted,
                                const Measure& worth) {
  const int before = unwanted(context.program);
  std::vector<std::pair<int, Program>> candidates;
  for (const Attempt& attempt : reducer(context)) {
    for (const Edit& edit : attempt) {
      Program program = context.program;
      if (!edit(program)) continue;
      RemoveDeadCode(program);
      if (!CheckProgram(program).ok() || unwanted(program) >= before) continue;
      if (const int value = worth(program); value >= 0) {
        candidates.emplace_back(value, std::move(program));
      }
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &std::pair<int, Program>::first);
  for (auto& [value, program] : candidates) {
    NormaliseNames(program);
    if (CountNonlinearRuleOutputs(program) <= CountNonlinearRuleOutputs(context.program) &&
        context.evaluate(program)) {
      return std::move(program);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Program> TakeOut(
    Program program, const Measure& unwanted, const Measure& worth, Way way,
    const std::function<std::optional<Observation>(const Program&)>& evaluate) {
  std::array<Reducer, 8> gentlest_first = {SimplifyInputs, InlineRegions, UsePlainOps, CutOps,
                                           TrimSignatures, BypassOps,     DropCalls,   DropOutputs};
  if (way == Way::kCut) std::swap(gentlest_first[2], gentlest_first[3]);
  NormaliseNames(program);
  while (unwanted(program) > 0) {
    std::optional<Program> next;
    for (const Reducer reducer : gentlest_first) {
      next = BestStep(reducer, {program, evaluate}, unwanted, worth);
      if (next) break;
    }
    if (!next) return std::nullopt;
    program = *std::move(next);
  }
  return program;
}

}  // namespace lockstep::shrink
