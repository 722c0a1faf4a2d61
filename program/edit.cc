#include "program/edit.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using NameVisitor = std::function<void(std::string&)>;
using NameMap = std::map<std::string, std::string>;

void VisitRefs(Arg& arg, const NameVisitor& visit) {
  if (arg.is_ref()) visit(arg.text);
  for (Arg& item : arg.items) VisitRefs(item, visit);
}

void VisitUses(Region& region, const NameVisitor& visit) {
  for (Op& op : region.ops) {
    for (Arg& arg : op.args) VisitRefs(arg, visit);
    for (Region& nested : op.regions) VisitUses(nested, visit);
  }
  for (std::string& output : region.outputs) visit(output);
}

void VisitDefinitions(Region& region, const NameVisitor& visit) {
  for (std::string& param : region.params) visit(param);
  for (Op& op : region.ops) {
    for (Region& nested : op.regions) VisitDefinitions(nested, visit);
    for (std::string& result : op.results) visit(result);
  }
}

NameVisitor Renamer(const NameMap& renamed) {
  return [&renamed](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  };
}

// Renames every definition with `next_name`, records it in `renamed`, and applies `renamed`.
void RenameAll(Region& region, NameMap& renamed, const std::function<std::string()>& next_name) {
  VisitDefinitions(region, [&](std::string& name) { name = renamed[name] = next_name(); });
  VisitUses(region, Renamer(renamed));
}

void RemoveDeadOps(const Program& program, Region& region) {
  std::set<std::string> live(region.outputs.begin(), region.outputs.end());
  for (size_t i = region.ops.size(); i-- > 0;) {
    Op& op = region.ops[i];
    const bool used = std::any_of(op.results.begin(), op.results.end(),
                                  [&](const std::string& name) { return live.contains(name); });
    if (!used && !HasSideEffects(program, op)) {
      region.ops.erase(region.ops.begin() + static_cast<ptrdiff_t>(i));
      continue;
    }
    for (Region& nested : op.regions) RemoveDeadOps(program, nested);
    for (std::string& name : Uses(op)) live.insert(std::move(name));
  }
}

void RemoveUncalledCustomOps(Program& program) {
  std::set<std::string> called;
  const auto note_calls = [&called](const Region& region) {
    ForEachOp(region, [&called](const Op& op) {
      if (op.name == "call") called.insert(op.args[0].text);
    });
  };
  note_calls(program.body);
  for (const Input& input : program.inputs) {
    for (const Hook& hook : input.hooks) note_calls(hook.body);
  }
  // A custom op calls only itself and those before it.
  for (auto custom = program.custom_ops.rbegin(); custom != program.custom_ops.rend(); ++custom) {
    if (!called.contains(custom->name)) continue;
    note_calls(custom->body);
    for (const auto* rule : {&custom->backward, &custom->jvp, &custom->vmap}) {
      if (*rule) note_calls(**rule);
    }
  }
  std::erase_if(program.custom_ops,
                [&](const CustomOp& custom) { return !called.contains(custom.name); });
}

void RemoveUnboundStorages(Call& call) {
  std::set<std::string> bound;
  for (const Binding& binding : call.bindings) {
    bound.insert({binding.storage, binding.offsets, binding.lengths});
  }
  std::erase_if(call.storages,
                [&](const Storage& storage) { return !bound.contains(storage.name); });
}

}  // namespace

NameSource::NameSource(const Program& program) {
  for (const Input& input : program.inputs) taken_.insert({input.name, input.list});
  for (const CustomOp& custom : program.custom_ops) taken_.insert(custom.name);
  for (const Call& call : program.calls) {
    for (const Storage& storage : call.storages) taken_.insert(storage.name);
  }
  for (const Region* top : TopRegions(program))
    taken_.insert(top->params.begin(), top->params.end());
  ForEachOp(program, [this](const Op& op) {
    taken_.insert(op.results.begin(), op.results.end());
    for (const Region& region : op.regions)
      taken_.insert(region.params.begin(), region.params.end());
  });
}

std::string NameSource::Fresh(const std::string& prefix) {
  while (true) {
    std::string name = absl::StrCat(prefix, next_++);
    if (taken_.insert(name).second) return name;
  }
}

void ReplaceUses(Region& region, const std::string& from, const std::string& to) {
  // Copied, since either may refer to a name in the region.
  const NameMap renamed = {{from, to}};
  VisitUses(region, Renamer(renamed));
}

void RenameDefinitions(Region& region, NameSource& names) {
  NameMap renamed;
  RenameAll(region, renamed, [&names] { return names.Fresh("v"); });
}

bool HasSideEffects(const Program& program, const Op& op) {
  if (SpecOf(op).mutates_first_arg) return true;
  if (op.name == "opaque") return ArgNamed(op, "mutates").integer != 0;
  if (op.name == "batch_norm") {
    return ArgNamed(op, "training").integer != 0 && !ArgNamed(op, "running_mean").is_none();
  }
  if (op.name == "call") {
    const CustomOp* custom = program.FindCustomOp(op.args[0].text);
    return custom != nullptr && !custom->mutates.empty();
  }
  return std::any_of(op.regions.begin(), op.regions.end(), [&](const Region& region) {
    return std::any_of(region.ops.begin(), region.ops.end(),
                       [&](const Op& inner) { return HasSideEffects(program, inner); });
  });
}

void RemoveDeadCode(Program& program) {
  for (Region* region : TopRegions(program)) RemoveDeadOps(program, *region);
  const std::vector<std::string> read = Captures(program.body);
  for (size_t i = program.inputs.size(); i-- > 0;) {
    if (std::find(read.begin(), read.end(), program.inputs[i].name) == read.end()) {
      RemoveInput(program, i);
    }
  }
  RemoveUncalledCustomOps(program);
  for (Call& call : program.calls) RemoveUnboundStorages(call);
}

void RemoveInput(Program& program, size_t index) {
  const auto offset = static_cast<ptrdiff_t>(index);
  program.inputs.erase(program.inputs.begin() + offset);
  for (Call& call : program.calls) {
    call.bindings.erase(call.bindings.begin() + offset);
    RemoveUnboundStorages(call);
  }
}

void RenameCustomOps(Program& program,
                     const std::function<std::string(const std::string&)>& rename) {
  NameMap renamed;
  for (CustomOp& custom : program.custom_ops)
    custom.name = renamed[custom.name] = rename(custom.name);
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      if (op.name == "call") op.args[0].text = renamed[op.args[0].text];
    }
  }
}

void NormaliseNames(Program& program) {
  const auto counter = [](const char* prefix) {
    return [prefix, next = 0]() mutable { return absl::StrCat(prefix, next++); };
  };
  NameMap renamed;
  auto next_input = counter("x");
  for (Input& input : program.inputs) input.name = renamed[input.name] = next_input();
  RenameAll(program.body, renamed, counter("v"));

  for (Region* region : TopRegions(program)) {
    if (region == &program.body) continue;
    renamed.clear();
    RenameAll(*region, renamed, counter("t"));
    for (CustomOp& custom : program.custom_ops) {
      if (region == &custom.body) {
        std::for_each(custom.mutates.begin(), custom.mutates.end(), Renamer(renamed));
      }
    }
  }

  for (Call& call : program.calls) {
    renamed.clear();
    auto next_storage = counter("s");
    for (Storage& storage : call.storages) storage.name = renamed[storage.name] = next_storage();
    for (Binding& binding : call.bindings) {
      for (std::string* name : {&binding.storage, &binding.offsets, &binding.lengths}) {
        Renamer(renamed)(*name);
      }
    }
  }
}

}  // namespace lockstep
