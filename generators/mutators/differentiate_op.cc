// Moves an op of the body into a jvp or a grad, and returns the derivative too. Backward then
// differentiates the op twice.

#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "program/op_spec.h"

namespace lockstep::gen {

bool DifferentiateOp(const Profile& profile, Random& random, Program& program) {
  Op& op = program.body.ops[random.Index(program.body.ops.size())];
  if (profile.chances.families[static_cast<size_t>(Family::kVmap)] == 0 || op.results.size() != 1 ||
      !op.regions.empty()) {
    return false;
  }
  std::vector<std::string> operands;
  for (const Arg& arg : op.args) {
    if (arg.is_ref()) operands.push_back(arg.text);
  }
  if (operands.empty()) return false;
  operands = {random.Pick(operands)};

  NameSource names(program);
  Region body = RegionOf(op, operands, names);
  const std::string result = op.results[0];
  const std::string derivative = names.Fresh("v");
  if (random.Chance(0.6)) {
    op = MakeOp("jvp", {result, derivative}, {Arg::Refs(operands), Arg::Refs(operands)}, {body});
  } else {
    body.ops.push_back(MakeOp("sum", {names.Fresh("v")}, {Arg::Ref(body.outputs[0])}));
    body.outputs.insert(body.outputs.begin(), body.ops.back().results[0]);
    op = MakeOp("grad", {derivative, result}, {Arg::Refs(operands)}, {body});
  }
  program.body.outputs.push_back(derivative);
  return true;
}

}  // namespace lockstep::gen
