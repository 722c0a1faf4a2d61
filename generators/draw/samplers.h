#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace lockstep::gen {

class OpDraw;
struct Slot;
struct Term;

// A word of the hint language. It narrows what the slot's tensor may be, or fills in the argument.
struct Sampler {
  const char* name;
  // A letter an argument: e an expression, n a number, p a parameter, o an op, w any word. "*" is
  // any number of expressions.
  const char* arguments;
  // False if this choice of the hint does not apply.
  bool (*apply)(OpDraw& draw, const Term& term, Slot& slot);
};

std::span<const Sampler> TensorSamplers();
std::span<const Sampler> NumberSamplers();
std::span<const Sampler> ShapeSamplers();
std::span<const Sampler> ListSamplers();

const Sampler* FindSampler(absl::string_view name);
std::vector<std::string> SamplerNames();

}  // namespace lockstep::gen
