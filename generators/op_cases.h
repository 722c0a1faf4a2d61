#pragma once

#include <string>
#include <vector>

#include "generators/generator.h"
#include "program/op_spec.h"

// Programs of one op, for the scorecard.
namespace lockstep {

struct OpCase {
  std::string layout;  // "contiguous", "strided", "broadcast", "empty" or "0-d".
  GeneratedProgram generated;
};

// Those that work on dense tensors, and need no region or custom op.
std::vector<const OpSpec*> OpsThatStandAlone();

// One for each layout that the op takes, contiguous first. A pure function of its arguments. No
// input requires a gradient.
std::vector<OpCase> DrawOpCases(const OpSpec& op, DType dtype);

// The cases again, with gradients; those that then have none are left out. An op that works in
// place writes to a copy.
std::vector<OpCase> WithGradients(const std::vector<OpCase>& cases);

}  // namespace lockstep
