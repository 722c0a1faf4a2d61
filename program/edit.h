#pragma once

#include <functional>
#include <set>
#include <string>

#include "program/program.h"

// Graph edits for the shrinker and the mutators. They keep a program well formed; only the
// reference can tell whether it is still valid.
namespace lockstep {

// Hands out names that the program does not use yet.
class NameSource {
 public:
  explicit NameSource(const Program& program);
  std::string Fresh(const std::string& prefix);

 private:
  std::set<std::string> taken_;
  int next_ = 0;
};

// In arguments and outputs, nested regions included.
void ReplaceUses(Region& region, const std::string& from, const std::string& to);

// Gives every value that the region defines, its params included, a fresh name.
void RenameDefinitions(Region& region, NameSource& names);

// Renames each custom op, in order, and its calls.
void RenameCustomOps(Program& program,
                     const std::function<std::string(const std::string&)>& rename);

// Whether the op, or anything inside it, writes to a tensor.
bool HasSideEffects(const Program& program, const Op& op);

// Drops ops without effect on the outputs or on any tensor, then unused custom ops, inputs and
// storages.
void RemoveDeadCode(Program& program);

void RemoveInput(Program& program, size_t index);

// Renames inputs to x0, x1, ..., storages to s0, ... and values to v0, ..., in program order.
void NormaliseNames(Program& program);

}  // namespace lockstep
