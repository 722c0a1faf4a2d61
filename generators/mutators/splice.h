#pragma once

#include "generators/builder.h"

namespace lockstep::gen {

// Lets `write` add ops before op `position` of the body, with a builder that has run those before.
// It gets the remaining ops and the outputs, to edit. New values that nothing reads become outputs.
bool Splice(const Profile& profile, Random& random, Program& program, size_t position,
            absl::FunctionRef<bool(Builder&, Region& rest)> write);

struct OpPlace {
  Region* region;
  size_t index;
  Op& op() const { return region->ops[index]; }
};

// Any op of the body, of its regions or of a custom op's body.
OpPlace PickOp(Random& random, Program& program);

}  // namespace lockstep::gen
