#pragma once

#include <string>
#include <vector>

#include "program/program.h"

namespace lockstep::testing {

// Parses a program in text format, and aborts with the message if it is malformed.
Program ProgramFrom(const std::string& text);

// A program with one call, from a sketch that is much shorter than the text format:
//
//   x: float32[2, 3] grad = 1, 2, 3, 4, 5, 6     # without "= ...", seeded data
//   n: int = 2                                   # also float and bool
//   y = sum(x, [0], keepdim=True)
//   mul_(y, 0.5)
//   z = getitem(x, [..., 1:n, None])
//   w = cond(p, [y]) (a) { b = sin(a); return b } (c) { d = to(c, float32); return d }
//   return w, z
//
// Custom ops come first: `library NAME (a) {...} mutates a backward (a, out, g) {...}`, or
// `function NAME ...` for an autograd.Function; rules are `backward`, `jvp` and `vmap`.
Program Sketch(const std::string& text);

}  // namespace lockstep::testing
