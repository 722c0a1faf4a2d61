// Moves an op of the body into a cond, or maps it over the first dimension of an operand.

#include "generators/inputs.h"
#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "program/edit.h"
#include "program/op_spec.h"

namespace lockstep::gen {

bool WrapInRegion(const Profile& profile, Random& random, Program& program) {
  const size_t position = random.Index(program.body.ops.size());
  Op& op = program.body.ops[position];
  if (op.results.empty() || op.args.empty() || !op.args[0].is_ref()) return false;
  NameSource names(program);
  const Family family = random.Chance(0.6) ? Family::kVmap : Family::kControlFlow;
  if (profile.chances.families[static_cast<size_t>(family)] == 0) return false;
  const std::vector<std::string> operand = {op.args[0].text};
  if (family == Family::kVmap) {
    const Arg out_dims = Arg::Ints(std::vector<int64_t>(op.results.size(), 0));
    op = MakeOp("vmap", op.results, {Arg::Refs(operand), Arg::Ints({0}), out_dims},
                {RegionOf(op, operand, names)});
    return true;
  }
  return Splice(profile, random, program, position, [&](Builder& builder, Region& rest) {
    std::vector<std::vector<int64_t>> truths;
    for (int call = 0; call < builder.calls(); ++call) truths.push_back({call % 2});
    const Value* predicate = NewLiteralTensor(builder, DType::kBool, truths, /*scalar=*/true);
    if (predicate == nullptr) return false;
    // The second branch doubles its first result, so that taking the wrong one shows.
    Op& wrapped = rest.ops.front();
    std::vector<Region> branches = {RegionOf(wrapped, operand, names),
                                    RegionOf(wrapped, operand, names)};
    std::string& result = branches[1].outputs[0];
    branches[1].ops.push_back(
        MakeOp("add", {names.Fresh("v")}, {Arg::Ref(result), Arg::Ref(result)}));
    result = branches[1].ops.back().results[0];
    wrapped = MakeOp("cond", wrapped.results, {predicate->ref(), Arg::Refs(operand)},
                     std::move(branches));
    return true;
  });
}

}  // namespace lockstep::gen
