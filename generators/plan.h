#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "generators/extent.h"
#include "generators/profile.h"
#include "program/program.h"
#include "program/random.h"

namespace lockstep::gen {

using FamilySet = std::bitset<kFamilies.size()>;

// The character of one program. Drawing it anew each time finds more than one fixed mix would: a
// feature that hides a bug is absent from some programs, and a rare one is dense in others.
struct Plan {
  int ops = 1;
  int calls = 1;
  FamilySet families;
  Profile::Weights weights;

  bool no_grad = false;
  DType dtype = DType::kFloat32;
  Distribution data = Distribution::kNormal;
  bool vary_layouts = false;
  bool vary_scalars = false;
  bool empty_tensors = false;
  bool rich_signature = false;
  bool blocks = false;

  // Chances for each operand or input.
  double other_dtype = 0;
  double strided = 0;
  double overlap = 0;
  double scalar_value = 0;

  // New dimensions mostly take one of these few, so that unrelated tensors can be combined.
  Extents sizes;
  int64_t max_input_elements = 1;
  int64_t max_elements = 1;
  int max_results = 6;  // Of one op.

  bool has(Family family) const { return families[static_cast<size_t>(family)]; }
  bool hard_data() const { return data == Distribution::kHard; }
};

Plan DrawPlan(const Profile& profile, Random& random);

}  // namespace lockstep::gen
