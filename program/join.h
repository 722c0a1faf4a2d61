#pragma once

#include <string>

#include "program/program.h"

namespace lockstep {

// Where one program's parts lie in the joined one.
struct Span {
  size_t first = 0;
  size_t count = 0;
};
struct Place {
  Span inputs, outputs, storages;
};

// Adds a program of one call to `whole`, which has one call too. Its names get the prefix, and its
// options are dropped.
Place Join(Program part, const std::string& prefix, Program& whole);

}  // namespace lockstep
