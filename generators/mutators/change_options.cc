// Draws the compile options again, or turns gradients on or off.

#include "generators/mutators/mutators.h"
#include "generators/signature.h"

namespace lockstep::gen {

bool ChangeOptions(const Profile& profile, Random& random, Program& program) {
  if (profile.chances.no_grad > 0 && random.Chance(0.3)) {
    program.options.no_grad = !program.options.no_grad;
  } else {
    DrawCompileOptions(profile, random, program);
  }
  return true;
}

}  // namespace lockstep::gen
