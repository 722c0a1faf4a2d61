#pragma once

#include <string>
#include <vector>

#include "program/finding.h"

// Which targets an entry bears on.
namespace lockstep {

// "2.14.1" for "2.14.1+cpu": builds of one release have the same bugs.
std::string ReleaseOf(const std::string& version);

// Whether the entry's bug is in one of the stages that this target runs.
bool IsInPipeline(const Finding& entry, const std::string& family,
                  const std::vector<std::string>& stages);

// Whether the entry has been accepted on the target's version.
bool NamesVersion(const Finding& entry, const Setup& target);

// Whether the target is at least as new as a version that had the bug, so that it may have a fix.
bool MayBeFixedIn(const Finding& entry, const Setup& target);

}  // namespace lockstep
