#include "program/comparison.h"

#include <array>

namespace lockstep {
namespace {

constexpr std::array kVerdictNames = {"agree",   "diverged",     "unsupported",
                                      "invalid", "inconclusive", "too_large"};
constexpr std::array kKindNames = {"crash", "hang",   "error",          "shape",
                                   "dtype", "value",  "mutation",       "gradient",
                                   "alias", "stride", "absent_gradient"};

}  // namespace

const char* VerdictName(Verdict verdict) { return kVerdictNames[static_cast<int>(verdict)]; }

const char* KindName(DivergenceKind kind) { return kKindNames[static_cast<int>(kind)]; }

Verdict Comparison::VerdictOfElements() const {
  constexpr double kMostUndecided = 0.9;
  ElementCounts all = values;
  all.Add(gradients);
  const bool too_few = static_cast<double>(all.undecided) > kMostUndecided * all.compared;
  return too_few ? Verdict::kInconclusive : Verdict::kAgree;
}

}  // namespace lockstep
