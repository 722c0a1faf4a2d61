// Makes a move or two in the middle of the body, and lets later ops use a result.

#include "generators/moves/moves.h"
#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "generators/operands.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::gen {

bool InsertOps(const Profile& profile, Random& random, Program& program) {
  const size_t position = random.Index(program.body.ops.size() + 1);
  return Splice(profile, random, program, position, [&](Builder& builder, Region& rest) {
    Grow(builder, static_cast<int>(random.Between(1, 2)));
    const Values results = UnreadResults(builder);
    std::vector<std::string> read = results.empty() ? std::vector<std::string>() : Captures(rest);
    random.Shuffle(read);
    for (const std::string& name : read) {
      const Value& old = *builder.Find(name);
      if (old.is_dense() && old.shape == results[0]->shape && old.dtype == results[0]->dtype) {
        ReplaceUses(rest, name, results[0]->name);
        break;
      }
    }
    return builder.op_count() > 0;
  });
}

}  // namespace lockstep::gen
