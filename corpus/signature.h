#pragma once

#include <string>

#include "program/finding.h"
#include "program/program.h"

// How a bug is named.
namespace lockstep {

// An error without what varies between two programs that hit one bug: numbers, shapes, dtypes,
// generated names and paths. It ends with the PyTorch function that raised, if `trace` shows one.
std::string NormaliseError(absl::string_view error, absl::string_view trace = "");

Signature SignatureOf(const Program& program, Symptom symptom);

// Such as "gradient-inductor-5f3a09c2". `salt` tells apart two bugs with one signature.
std::string FindingId(const Signature& signature, const std::string& salt = "");

// Whether the failure comes with words of its own: an error, a crash or a hang.
bool Raises(const Symptom& symptom);

// Whether it dies with no exception, as a faulty kernel does: then its words say only which check
// it tripped first.
bool IsFault(const Symptom& symptom, const std::string& message);

// What hits of one bug have in common, and so what nominates it. For an error: the innermost
// exception and the op that it names, whichever stage wraps it. Else the stage and the kind, where
// wrong values, writes and gradients are one kind.
std::string MannerOf(const Symptom& symptom, const std::string& message);

// The manner, and what experiments showed the bug to depend on. Equal keys are one bug. The ops of
// a program that was not shrunk say little, so there an error or a culprit stands alone.
std::string KeyOf(const Finding& finding, bool was_shrunk);

}  // namespace lockstep
