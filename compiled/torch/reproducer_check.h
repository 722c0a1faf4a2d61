#pragma once

#include <string>
#include <vector>

#include "program/comparison.h"
#include "program/observation.h"
#include "program/python/printer.h"

namespace lockstep {

// How a reproducer tells whether a divergence shows.
struct ReproducerCheck {
  std::string observed;        // An expression in `args`, `outputs` and `f`: the value `actual`.
  bool against_eager = false;  // `expected` is the same expression after an eager run.
  std::vector<std::string> statements;  // They raise if the divergence shows.
};

// For a divergence in the results of a call that returned. Adds the helpers it needs to `script`.
ReproducerCheck CheckFor(const Program& program, const Observation& expected,
                         const Divergence& divergence, bool eager_is_right, PythonScript& script);

}  // namespace lockstep
