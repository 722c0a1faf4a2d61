#pragma once

#include <set>
#include <string>

#include "program/program.h"

namespace lockstep {

// The words in which limits.txtpb speaks of a program.
//
// Of ops: an op's name; "write", "data dependent", "factory" and "jagged" for ops of that kind; and
// for a custom call "library op" or "function", and "backward rule", "jvp rule" or "vmap rule" for
// each rule it has. Each also appears as "X in Y" for every op Y around it, where Y may be "library
// op", "function" or "hook" too.
//
// Of the signature: "parameter", "buffer", "jagged", "scalar input", "None input", "scalar output",
// "hook", "gradients", "trained parameter" and "shared storage"; and the key of each config entry
// that is on.
//
// Of calls: "several calls", "shapes change", "state changes", "layout changes" (dtype, rank or
// strides) and "scalar changes".
//
// The target adds "gpu" or "sim"; "traced through data" where the tracer may not stop at a
// data-dependent op; and for an error "raised in forward" or "raised in backward".
std::set<std::string> TorchFeatures(const Program& program);

}  // namespace lockstep
