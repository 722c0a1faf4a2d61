#pragma once

#include "generators/builder.h"
#include "program/edit.h"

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

// A region that runs the op, with names of its own.
Region RegionOf(const Op& op, std::vector<std::string> params, NameSource& names);

}  // namespace lockstep::gen
