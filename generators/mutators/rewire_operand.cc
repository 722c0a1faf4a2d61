// Gives an op of the body another earlier value of the same shape.

#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::gen {

bool RewireOperand(const Profile& profile, Random& random, Program& program) {
  const size_t position = random.Index(program.body.ops.size());
  const std::vector<std::string> operands = Uses(program.body.ops[position]);
  if (operands.empty()) return false;
  return Splice(profile, random, program, position, [&](Builder& builder, Region& rest) {
    const Value& old = *builder.Find(random.Pick(operands));
    const Value* other = builder.Pick([&](const Value& value) {
      return &value != &old && value.kind == old.kind && value.shape == old.shape;
    });
    if (other == nullptr) return false;
    Region only_op{.ops = {std::move(rest.ops.front())}};
    ReplaceUses(only_op, old.name, other->name);
    rest.ops.front() = std::move(only_op.ops.front());
    return true;
  });
}

}  // namespace lockstep::gen
