// Replaces an op with another of its category that takes the same arguments.

#include "generators/draw/drawable_ops.h"
#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "generators/weights.h"

namespace lockstep::gen {
namespace {

// How many leading parameters have the same types, if the rest of `other`'s have defaults; else 0.
size_t SharedParams(const OpSpec& spec, const OpSpec& other) {
  const auto same_type = [](const ParamSpec& a, const ParamSpec& b) {
    return a.type == b.type && a.choices == b.choices;
  };
  const auto rest = std::mismatch(spec.params.begin(), spec.params.end(), other.params.begin(),
                                  other.params.end(), same_type)
                        .second;
  const bool complete = std::all_of(rest, other.params.end(), [](const ParamSpec& param) {
    return param.default_value.has_value();
  });
  return complete ? rest - other.params.begin() : 0;
}

}  // namespace

bool ReplaceOp(const Profile& profile, Random& random, Program& program) {
  Op& op = PickOp(random, program).op();
  const OpSpec& spec = SpecOf(op);
  std::vector<double> weights = profile.weights.ops;
  for (const DrawableOp& candidate : DrawableOps()) {
    const OpSpec& other = *candidate.spec;
    if (&other == &spec || other.category != spec.category || other.results != spec.results ||
        SharedParams(spec, other) == 0) {
      weights[candidate.index] = 0;
    }
  }
  const int chosen = PickWeighted(random, weights);
  if (chosen < 0) return false;
  const OpSpec& other = *DrawableOps()[chosen].spec;
  op.args.resize(SharedParams(spec, other));
  op = MakeOp(other.name, op.results, op.args);
  return true;
}

}  // namespace lockstep::gen
