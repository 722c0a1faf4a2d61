#include "program/linear_rules.h"

#include <algorithm>
#include <set>

#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using Names = std::set<std::string>;

bool IsLinearIn(const Op& op, const Names& linear) {
  const auto is_linear = [&](const Arg& arg) { return arg.is_ref() && linear.contains(arg.text); };
  // The true derivative is written as a `grad` that captures the cotangent.
  if (!op.regions.empty()) {
    const std::vector<std::string> used = Uses(op);
    return std::any_of(used.begin(), used.end(),
                       [&](const std::string& name) { return linear.contains(name); });
  }
  if (op.name == "mul") return is_linear(op.args[0]) != is_linear(op.args[1]);
  if (op.name == "add" || op.name == "sub") return is_linear(op.args[0]) && is_linear(op.args[1]);
  const std::string& category = SpecOf(op).category;
  return (category == "view" || category == "convert" || op.name == "sum" || op.name == "neg") &&
         is_linear(op.args[0]);
}

// The params are the inputs, the outputs and then the seeds.
int CountNonlinear(const Region& rule, size_t first_seed) {
  Names linear = {kNoGradient};
  for (size_t i = first_seed; i < rule.params.size(); ++i) linear.insert(rule.params[i]);
  for (const Op& op : rule.ops) {
    if (SpecOf(op).mutates_first_arg && op.args[0].is_ref()) linear.erase(op.args[0].text);
    if (IsLinearIn(op, linear)) linear.insert(op.results.begin(), op.results.end());
  }
  return static_cast<int>(std::count_if(rule.outputs.begin(), rule.outputs.end(),
                                        [&](const auto& name) { return !linear.contains(name); }));
}

}  // namespace

int CountNonlinearRuleOutputs(const Program& program) {
  int count = 0;
  for (const CustomOp& op : program.custom_ops) {
    const size_t first_seed = op.body.params.size() + op.body.outputs.size();
    if (op.backward) count += CountNonlinear(*op.backward, first_seed);
    if (op.jvp) count += CountNonlinear(*op.jvp, first_seed);
  }
  return count;
}

}  // namespace lockstep
