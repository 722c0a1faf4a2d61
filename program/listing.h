#pragma once

#include <string>

#include "program/program.h"

namespace lockstep {

// A program for people to read; it is not parsed back.
std::string Listing(const Program& program);
std::string Listing(const Op& op);  // One line, without the regions.
std::string Listing(const Arg& arg);

// The shortest decimal form that reads back as `value`, always with a point, exponent, inf or nan.
std::string FloatText(double value);

}  // namespace lockstep
