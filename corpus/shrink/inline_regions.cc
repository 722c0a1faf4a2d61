// Replaces an op that has regions, or a call, with one run of a region.

#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/edit.h"
#include "program/op_spec.h"

namespace lockstep::shrink {
namespace {

struct Inlining {
  OpSite site;
  size_t region;
  bool slice_operands;  // Gives the region one entry of a batch or sequence, as the op would.
  bool drop_the_rest;   // The region's outputs become the program's.
};

// The tensors that the op passes to its regions, each with the dimension it is sliced along.
std::vector<std::pair<Arg, Arg>> Operands(const Op& op) {
  std::vector<std::pair<Arg, Arg>> operands;
  const OpSpec& spec = SpecOf(op);
  for (size_t i = 0; i < op.args.size(); ++i) {
    if (spec.params[i].type == ParamType::kTensor) operands.emplace_back(op.args[i], Arg::None());
    if (spec.params[i].type != ParamType::kTensorList) continue;
    for (size_t item = 0; item < op.args[i].items.size(); ++item) {
      Arg dim;
      if (op.name == "vmap") dim = ArgNamed(op, "in_dims").items[item];
      if (op.name == "scan" && spec.params[i].name == "xs") dim = ArgNamed(op, "dim");
      operands.emplace_back(op.args[i].items[item], dim);
    }
  }
  return operands;
}

// The value of the inlined region that stands for result `index`.
std::string StandIn(const Op& op, const Region& inlined, size_t index) {
  if (op.name != "grad") return inlined.outputs[index % inlined.outputs.size()];
  const size_t inputs = op.args[0].items.size();
  return index < inputs ? op.args[0].items[index].text : inlined.outputs[index - inputs + 1];
}

bool Inline(const Inlining& how, Program& program) {
  NameSource names(program);
  const Op op = how.site.OpIn(program);
  Region inlined =
      op.name == "call" ? program.FindCustomOp(op.args[0].text)->body : op.regions[how.region];
  if (inlined.outputs.empty() && (how.drop_the_rest || !op.results.empty())) return false;
  RenameDefinitions(inlined, names);

  const std::vector<std::pair<Arg, Arg>> operands = Operands(op);
  for (size_t i = 0; i < inlined.params.size(); ++i) {
    const auto& [operand, dim] = operands[i];
    if (how.slice_operands && !dim.is_none()) {
      inlined.ops.insert(inlined.ops.begin(),
                         MakeOp("select", {inlined.params[i]}, {operand, dim, Arg::Int(0)}));
    } else {
      ReplaceUses(inlined, inlined.params[i], operand.text);
    }
  }

  Region& outer = how.site.RegionIn(program);
  if (how.drop_the_rest) {
    outer.ops.resize(how.site.index);
    outer.outputs = inlined.outputs;
  } else {
    EraseAt(outer.ops, how.site.index);
    for (size_t i = 0; i < op.results.size(); ++i)
      ReplaceUses(outer, op.results[i], StandIn(op, inlined, i));
  }
  outer.ops.insert(outer.ops.begin() + static_cast<ptrdiff_t>(how.site.index), inlined.ops.begin(),
                   inlined.ops.end());
  return true;
}

}  // namespace

std::vector<Attempt> InlineRegions(const Context& context) {
  std::vector<Attempt> attempts;
  ForEachSite(context.program, [&](OpSite site, const Op& op) {
    const size_t regions = op.name == "call" ? 1 : op.regions.size();
    for (size_t region = regions; region-- > 0;) {
      for (bool drop_the_rest : {true, false}) {
        if (drop_the_rest && site.region != 0) continue;
        Attempt& attempt = attempts.emplace_back();
        for (bool slice_operands : {false, true}) {
          const Inlining how{site, region, slice_operands, drop_the_rest};
          attempt.emplace_back([how](Program& program) { return Inline(how, program); });
        }
      }
    }
  });
  return attempts;
}

}  // namespace lockstep::shrink
