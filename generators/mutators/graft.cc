// Crossover: the start of a donor's body is run on a result of the start of the program's.

#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "generators/operands.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::gen {
namespace {

// Keeps at least half of the body. The last op that is left gives outputs too.
void Truncate(Random& random, Region& body) {
  const auto count = static_cast<int64_t>(body.ops.size());
  for (int64_t kept = random.Between((count + 1) / 2, count); body.ops.size() > kept;
       body.ops.pop_back()) {
    for (const std::string& result : body.ops.back().results) std::erase(body.outputs, result);
  }
  for (const std::string& result : body.ops.back().results) {
    std::erase(body.outputs, result);
    body.outputs.push_back(result);
  }
}

// No name of a finished program starts like this.
void Prefix(std::string& name) {
  if (!name.empty()) name.insert(0, "donor_");
}

// Renames all that the donor defines, and adds its inputs and custom ops to the program.
void Merge(Program& donor, Program& program) {
  NameSource names(program);
  RenameDefinitions(donor.body, names);
  for (Input& input : donor.inputs) {
    const std::string old = input.name;
    Prefix(input.name);
    input.list.clear();
    ReplaceUses(donor.body, old, input.name);
    program.inputs.push_back(input);
  }
  RenameCustomOps(donor, [&](const std::string&) { return names.Fresh("op"); });
  program.custom_ops.insert(program.custom_ops.end(), donor.custom_ops.begin(),
                            donor.custom_ops.end());
  for (size_t i = 0; i < program.calls.size(); ++i) {
    Call call = donor.calls[i % donor.calls.size()];
    for (Storage& storage : call.storages) {
      Prefix(storage.name);
      program.calls[i].storages.push_back(std::move(storage));
    }
    for (Binding& binding : call.bindings) {
      for (std::string* name : {&binding.storage, &binding.offsets, &binding.lengths})
        Prefix(*name);
      program.calls[i].bindings.push_back(std::move(binding));
    }
  }
}

}  // namespace

bool Graft(const Profile& profile, Random& random, Program donor, Program& program) {
  if (donor.inputs.empty()) return false;
  Truncate(random, program.body);
  Truncate(random, donor.body);
  Merge(donor, program);
  return Splice(
      profile, random, program, program.body.ops.size(), [&](Builder& builder, Region& rest) {
        const Value& input = *builder.Find(donor.inputs.front().name);
        Value* source =
            builder.Pick([](const Value& value) { return value.is_plain() && !value.is_input; });
        const Value* joint = input.is_plain() ? Conformed(builder, source, input) : nullptr;
        if (joint == nullptr) return false;
        ReplaceUses(donor.body, input.name, joint->name);
        rest.ops = std::move(donor.body.ops);
        rest.outputs.insert(rest.outputs.end(), donor.body.outputs.begin(),
                            donor.body.outputs.end());
        return true;
      });
}

}  // namespace lockstep::gen
