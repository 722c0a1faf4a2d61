#pragma once

#include <functional>
#include <string>
#include <vector>

#include "program/program.h"

namespace lockstep {

// The body, every region of every custom op, and every hook: the scopes that capture nothing.
std::vector<Region*> TopRegions(Program& program);
std::vector<const Region*> TopRegions(const Program& program);

// `region` and all regions nested in it, outer ones first.
std::vector<Region*> NestedRegions(Region& region);
std::vector<Region*> AllRegions(Program& program);

// In program order; an op comes before the ops of its regions.
void ForEachOp(const Region& region, const std::function<void(const Op&)>& visit);
void ForEachOp(const Program& program, const std::function<void(const Op&)>& visit);

// The names an argument refers to, inside lists and slices too.
void ForEachRef(const Arg& arg, const std::function<void(const std::string&)>& visit);

// The values from outside that are read, each once, in order of first use. An op's include what
// its regions capture.
std::vector<std::string> Captures(const Region& region);
std::vector<std::string> Uses(const Op& op);

// Every op: those with regions, and those inside regions, custom ops and hooks.
int CountOps(const Program& program);

}  // namespace lockstep
