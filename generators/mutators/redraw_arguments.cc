// Draws an op of the body again, on the same main operand.

#include "generators/draw/op_draw.h"
#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "program/edit.h"

namespace lockstep::gen {

bool RedrawArguments(const Profile& profile, Random& random, Program& program) {
  const size_t position = random.Index(program.body.ops.size());
  const Op old = program.body.ops[position];
  const DrawableOp& drawable = DrawableOpNamed(old.name);
  if (profile.weights.ops[drawable.index] == 0 || old.args.size() < 2) return false;
  return Splice(profile, random, program, position, [&](Builder& builder, Region& rest) {
    const bool keeps_operand =
        drawable.primary != DrawableOp::kNoPrimary && old.args[drawable.primary].is_ref();
    Value* primary = keeps_operand ? builder.Find(old.args[drawable.primary].text) : nullptr;
    const std::optional<Values> results = DrawOp(builder, drawable, {.primary = primary});
    if (!results || results->size() < old.results.size()) return false;
    rest.ops.erase(rest.ops.begin());
    for (size_t i = 0; i < old.results.size(); ++i)
      ReplaceUses(rest, old.results[i], (*results)[i]->name);
    return true;
  });
}

}  // namespace lockstep::gen
