#pragma once

#include <optional>
#include <span>

#include "generators/generator.h"
#include "program/random.h"

// A mutator changes a program in place, or returns false. It need not leave the program valid:
// Commit alone decides that.
namespace lockstep::gen {

struct Mutator {
  const char* name;
  double weight;
  bool (*apply)(const Profile& profile, Random& random, Program& program);
};

std::span<const Mutator> Mutators();

// False if the changed program is ill formed, or is `original` after all.
bool Tidy(const Program& original, Program& changed);

// Tidies a changed program, and gives it back if it is valid and not too large.
std::optional<GeneratedProgram> Commit(const Profile& profile, const Program& original,
                                       Program changed);

bool InsertOps(const Profile& profile, Random& random, Program& program);
bool RedrawArguments(const Profile& profile, Random& random, Program& program);
bool ReplaceOp(const Profile& profile, Random& random, Program& program);
bool RemoveOp(const Profile& profile, Random& random, Program& program);
bool RewireOperand(const Profile& profile, Random& random, Program& program);
bool WrapInRegion(const Profile& profile, Random& random, Program& program);
bool DifferentiateOp(const Profile& profile, Random& random, Program& program);
bool ChangeDType(const Profile& profile, Random& random, Program& program);
bool ChangeCall(const Profile& profile, Random& random, Program& program);
bool ChangeOptions(const Profile& profile, Random& random, Program& program);

// For near misses. These run nothing, so they take opaque ops too.
bool ChangeArgument(const Profile& profile, Random& random, Program& program);
bool SwapOperands(const Profile& profile, Random& random, Program& program);
bool AddUser(const Profile& profile, Random& random, Program& program);
bool WriteBetween(const Profile& profile, Random& random, Program& program);
bool CastOperand(const Profile& profile, Random& random, Program& program);
bool PermuteLayout(const Profile& profile, Random& random, Program& program);
bool RescaleData(const Profile& profile, Random& random, Program& program);
bool HardenData(const Profile& profile, Random& random, Program& program);
bool ResizeInputs(const Profile& profile, Random& random, Program& program);

bool Graft(const Profile& profile, Random& random, Program donor, Program& program);

}  // namespace lockstep::gen
