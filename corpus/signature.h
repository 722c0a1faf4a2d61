#pragma once

#include <string>

#include "program/finding.h"
#include "program/program.h"

// What makes two divergences the same bug.
namespace lockstep {

// An error without what varies between two programs that hit one bug: numbers, shapes, dtypes,
// generated names and paths. It ends with the PyTorch function that raised, if `trace` shows one.
std::string NormaliseError(absl::string_view error, absl::string_view trace = "");

Signature SignatureOf(const Program& program, Symptom symptom);

// Such as "gradient-inductor-5f3a09c2".
std::string FindingId(const Signature& signature);

// Whether the symptom tells one bug from another by itself: an error's text does, and so do the
// narrow stages of our compiler. "Inductor gives a wrong value" does not.
bool IsSpecific(const Symptom& symptom);

// Whether `whole` has the symptom of `part`, and all its ops and features.
bool Covers(const Signature& whole, const Signature& part);

}  // namespace lockstep
