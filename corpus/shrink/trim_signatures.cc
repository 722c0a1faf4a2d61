// Drops the results, operands and carries of ops with regions, and the rules, outputs and params
// of custom ops. An edit that leaves a name undefined fails the static check and goes no further.

#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

size_t Carries(const Op& op) {
  return op.name == "while_loop" || op.name == "scan" ? op.args[0].items.size() : 0;
}

// A result may go if the program only returns it.
void EraseResult(Op& op, size_t index, Program& program) {
  if (program.body.outputs.size() > 1) std::erase(program.body.outputs, op.results[index]);
  EraseAt(op.results, index);
}

bool DropResult(OpSite site, size_t index, Program& program) {
  Op& op = site.OpIn(program);
  size_t output = index;
  if (op.name == "grad") {
    if (index < op.args[0].items.size()) return false;
    output = index - op.args[0].items.size() + 1;
  } else if (op.name == "jvp") {
    if (2 * index >= op.results.size()) return false;
    EraseResult(op, index + op.results.size() / 2, program);
  } else if (op.name == "vmap") {
    EraseAt(op.args[2].items, index);
  } else if (index < Carries(op)) {
    return false;
  }
  EraseResult(op, index, program);
  for (Region& region : op.regions) EraseAt(region.outputs, output);
  return true;
}

// The regions read the operand directly, or with `stand_in` another param, in place of the param.
bool DropOperand(OpSite site, size_t index, bool stand_in, Program& program) {
  Op& op = site.OpIn(program);
  if (op.name == "jacfwd") return false;
  const bool is_carry = index < Carries(op);
  const bool is_sequence = op.name == "scan" && !is_carry;
  std::vector<Arg>& list = op.args[op.name == "cond" || is_sequence ? 1 : 0].items;
  const size_t item = is_sequence ? index - Carries(op) : index;
  const std::string operand = list[item].text;
  EraseAt(list, item);
  if (op.name == "vmap" || op.name == "jvp") EraseAt(op.args[1].items, index);
  for (Region& region : op.regions) {
    const std::string param = region.params[index];
    EraseAt(region.params, index);
    if (stand_in && region.params.empty()) return false;
    ReplaceUses(region, param, stand_in ? region.params.back() : operand);
  }
  if (is_carry) EraseAt(op.regions.back().outputs, index);
  if (is_carry || op.name == "grad") {
    const std::string result = op.results[index];
    EraseAt(op.results, index);
    ReplaceUses(site.RegionIn(program), result, operand);
  }
  return true;
}

void ForEachCall(Program& program, const std::string& name, const std::function<void(Op&)>& visit) {
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      if (op.name == "call" && op.args[0].text == name) visit(op);
    }
  }
}

// Removes a param; whatever read it reads the one at `stand_in`, counted after the removal.
void MergeParam(Region& region, size_t index, size_t stand_in) {
  const std::string param = region.params[index];
  EraseAt(region.params, index);
  ReplaceUses(region, param, region.params[stand_in]);
}

bool DropCustomOutput(size_t which, size_t index, Program& program) {
  CustomOp& custom = program.custom_ops[which];
  const size_t inputs = custom.body.params.size();
  const size_t outputs = custom.body.outputs.size();
  if (outputs == 1 && custom.mutates.empty()) return false;
  EraseAt(custom.body.outputs, index);
  if (custom.backward) {
    MergeParam(*custom.backward, inputs + outputs + index, inputs + outputs);
    MergeParam(*custom.backward, inputs + index, inputs);
  }
  if (custom.jvp) {
    MergeParam(*custom.jvp, inputs + index, inputs);
    EraseAt(custom.jvp->outputs, index);
  }
  if (custom.vmap) EraseAt(custom.vmap->outputs, index);
  ForEachCall(program, custom.name, [&](Op& op) { EraseResult(op, index, program); });
  return true;
}

bool DropCustomParam(size_t which, size_t index, Program& program) {
  CustomOp& custom = program.custom_ops[which];
  const size_t inputs = custom.body.params.size();
  const size_t outputs = custom.body.outputs.size();
  if (inputs == 1) return false;
  std::erase(custom.mutates, custom.body.params[index]);
  MergeParam(custom.body, index, 0);
  if (custom.backward) {
    MergeParam(*custom.backward, index, 0);
    EraseAt(custom.backward->outputs, index);
  }
  if (custom.jvp) {
    MergeParam(*custom.jvp, inputs + outputs + index, inputs + outputs);
    MergeParam(*custom.jvp, index, 0);
  }
  if (custom.vmap) MergeParam(*custom.vmap, index, 0);
  ForEachCall(program, custom.name, [&](Op& op) { EraseAt(op.args[1].items, index); });
  return true;
}

void AddCustomOpAttempts(const CustomOp& custom, size_t which, std::vector<Attempt>& attempts) {
  for (const auto rule : {&CustomOp::vmap, &CustomOp::jvp, &CustomOp::backward}) {
    attempts.push_back({[which, rule](Program& program) {
      (program.custom_ops[which].*rule).reset();
      return true;
    }});
  }
  for (size_t i = 0; i < custom.body.outputs.size(); ++i) {
    attempts.push_back({[=](Program& program) { return DropCustomOutput(which, i, program); }});
  }
  for (size_t i = 0; i < custom.body.params.size(); ++i) {
    attempts.push_back({[=](Program& program) { return DropCustomParam(which, i, program); }});
    if (!custom.backward) continue;
    attempts.push_back({[=](Program& program) {
      program.custom_ops[which].backward->outputs[i] = kNoGradient;
      return true;
    }});
  }
}

}  // namespace

std::vector<Attempt> TrimSignatures(const Context& context) {
  std::vector<Attempt> attempts;
  ForEachSite(context.program, [&](OpSite site, const Op& op) {
    if (op.regions.empty()) return;
    for (size_t i = op.results.size(); i-- > 0;) {
      attempts.push_back({[=](Program& program) { return DropResult(site, i, program); }});
    }
    for (size_t i = op.regions[0].params.size(); i-- > 0;) {
      attempts.push_back({[=](Program& program) { return DropOperand(site, i, true, program); },
                          [=](Program& program) { return DropOperand(site, i, false, program); }});
    }
  });
  for (size_t i = 0; i < context.program.custom_ops.size(); ++i) {
    AddCustomOpAttempts(context.program.custom_ops[i], i, attempts);
  }
  return attempts;
}

}  // namespace lockstep::shrink
