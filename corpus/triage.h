#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "corpus/likeness.h"
#include "program/finding.h"
#include "program/observation.h"
#include "program/program.h"

// Whether a divergence is a bug that we have already. Nothing here runs a target.
namespace lockstep {

// "2.14.1" for "2.14.1+cpu": builds of one release have the same bugs.
std::string ReleaseOf(const std::string& version);

// Whether the entry's bug is in one of the stages that this target runs.
bool IsInPipeline(const Finding& entry, const std::string& family,
                  const std::vector<std::string>& stages);

// Whether the entry is known on the target's version.
bool NamesVersion(const Finding& entry, const Setup& target);

// Whether the target is at least as new as a version that had the bug, so that it may have a fix.
bool MayBeFixedIn(const Finding& entry, const Setup& target);

// For a specific symptom: whether the hit has that of the entry, and the ops that the entry's bug
// has always needed.
bool HasSymptomAndOpsOf(const Signature& hit, const Finding& entry);

// Counts a program with these ops as one more hit.
void CountHit(Finding& finding, const std::set<std::string>& ops);

// The program with the ops and features outside `signature` cut out, or nullopt if what is left
// is not as like it as `needed`. If the result still fails, one run has shown that the program has
// that bug.
std::optional<Program> Project(
    const Program& program, const Signature& signature,
    const std::function<std::optional<Observation>(const Program&)>& evaluate,
    Likeness needed = Likeness::kClose);

}  // namespace lockstep
