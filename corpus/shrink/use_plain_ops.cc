// Swaps ops for the catalogue's plain ones. An op that survives this matters to the bug for what it
// computes, and programs that hit one bug end up alike.

#include <algorithm>

#include "corpus/shrink/complexity.h"
#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

constexpr size_t kMaxOperands = 3;

bool CanStandIn(const OpSpec& plain, const Op& op, size_t operands) {
  const OpSpec& spec = SpecOf(op);
  if (plain.mutates_first_arg || spec.mutates_first_arg) {
    return plain.mutates_first_arg == spec.mutates_first_arg;
  }
  if (op.results.size() != 1 || spec.category == "scalar") return false;
  if (plain.aliasing == Aliasing::kView) return spec.aliasing != Aliasing::kFresh;
  if (plain.category == "reduction" || plain.category == "compare") {
    return spec.category == plain.category;
  }
  // Of the plain ops, only `mul` changes a value and keeps its dtype and its gradient simple.
  return plain.category != "binary" || operands > 1 || spec.category == "binary" ||
         plain.name == "mul";
}

// Keeps the dimensions of a reduction, so that the users of its result stay valid.
void CarryOver(const Op& from, Op& to) {
  for (const char* name : {"dim", "keepdim"}) {
    const int source = SpecOf(from).ParamIndex(name);
    const int target = SpecOf(to).ParamIndex(name);
    if (source < 0 || target < 0) continue;
    const Arg& arg = from.args[source];
    const bool wants_list = SpecOf(to).params[target].type == ParamType::kIntList;
    to.args[target] = wants_list && arg.kind == Arg::Kind::kInt ? Arg::List({arg}) : arg;
  }
}

// `plain` on the op's first operand and, if it takes two, on each other in turn or on a number.
std::vector<Op> StandIns(const OpSpec& plain, const Op& op,
                         const std::vector<std::string>& operands) {
  const Arg first = Arg::Ref(operands.front());
  if (plain.params.size() == 1 || plain.params[1].default_value) {
    Op stand_in = MakeOp(plain.name, op.results, {first});
    CarryOver(op, stand_in);
    return {stand_in};
  }
  std::vector<Op> stand_ins;
  for (size_t i = 1; i < std::min(operands.size(), kMaxOperands); ++i) {
    stand_ins.push_back(MakeOp(plain.name, op.results, {first, Arg::Ref(operands[i])}));
  }
  // The op's own number may be what matters, as 1 does in a division that changes nothing.
  const bool has_number = op.args.size() > 1 && (op.args[1].kind == Arg::Kind::kInt ||
                                                 op.args[1].kind == Arg::Kind::kFloat);
  if (has_number && SpecOf(op).category == "binary") {
    stand_ins.push_back(MakeOp(plain.name, op.results, {first, op.args[1]}));
  }
  stand_ins.push_back(MakeOp(plain.name, op.results, {first, Arg::Int(2)}));
  return stand_ins;
}

}  // namespace

std::vector<Attempt> UsePlainOps(const Context& context) {
  std::vector<const OpSpec*> plain_ops;
  for (const OpSpec& spec : OpCatalogue()) {
    if (!IsPlainOp(spec.name)) continue;
    plain_ops.insert(spec.name == "clone" ? plain_ops.begin() : plain_ops.end(), &spec);
  }
  std::vector<Attempt> attempts;
  const auto add_attempts = [&](OpSite site, const Op& op,
                                const std::vector<std::string>& operands) {
    for (const OpSpec* plain : plain_ops) {
      if (!CanStandIn(*plain, op, operands.size())) continue;
      for (const Op& stand_in : StandIns(*plain, op, operands)) {
        attempts.push_back({[site, stand_in](Program& program) {
          site.OpIn(program) = stand_in;
          return true;
        }});
      }
    }
  };
  ForEachSite(context.program, [&](OpSite site, const Op& op) {
    std::vector<std::string> operands = Uses(op);
    if (IsPlainOp(op.name) || !op.regions.empty() || op.name == "call" || operands.empty()) return;
    // One result at a time, which is valid if no other is used. A foreach op has an operand for
    // each, and in an op of many operands any two may be what matters.
    const size_t turns = std::max(op.results.size(), operands.size() > 2 ? operands.size() : 1);
    for (size_t i = 0; i < std::min(turns, kMaxOperands); ++i) {
      Op single = op;
      if (op.results.size() > 1) single.results = {op.results[i % op.results.size()]};
      add_attempts(site, single, operands);
      std::ranges::rotate(operands, operands.begin() + 1);
    }
  });
  return attempts;
}

}  // namespace lockstep::shrink
