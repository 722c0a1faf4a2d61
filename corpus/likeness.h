#pragma once

#include <cstdint>
#include <string>

#include "program/finding.h"
#include "program/program.h"

// Whether two signatures that differ are one bug all the same. A signature's core is its ops that
// the shrinker could not swap for plain ones.
namespace lockstep {

enum class Likeness : uint8_t {
  kNone,
  // Enough to group a campaign's findings. A corpus entry lasts, so it must not rely on this.
  kLoose,
  kClose,
};

// For programs that are shrunk, at least in part.
Likeness LikenessOf(const Signature& a, const Signature& b);

// For fully shrunk programs: whether `later` cannot do without what `earlier` blames. One wrong op
// shows in as many ways as there are ops to take its result. As loose as Likeness::kLoose.
bool MayFollowFrom(const Signature& later, const Signature& earlier);
// The same, but jagged holes can take the blame too, which signatures do not record.
bool MayFollowFrom(const Program& later, const Symptom& later_symptom, const Program& earlier,
                   const Symptom& earlier_symptom);

// Like Covers, but the plain ops of `part` may be missing if it has others.
bool CoversCore(const Signature& whole, const Signature& part);

// Whether a hit with this message raises the finding's error, perhaps in other wrapping. Code that
// several stages share raises in whichever reaches it first.
bool RaisesTheErrorOf(const Signature& hit, const std::string& message, const Finding& finding);

// Whether a hit with this message has the finding's wrong aliasing, such as an output that is an
// input. What the ops compute plays no part in that. As loose as Likeness::kLoose.
bool AliasesLike(const Symptom& symptom, const std::string& message, const Finding& finding);

}  // namespace lockstep
