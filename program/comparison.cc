#include "program/comparison.h"

#include <array>

namespace lockstep {
namespace {

constexpr std::array kVerdictNames = {"agree",   "diverged",     "unsupported",
                                      "invalid", "inconclusive", "too_large"};
constexpr std::array kKindNames = {"crash", "hang",   "error",           "shape",
                                   "dtype", "value",  "mutation",        "gradient",
                                   "alias", "stride", "absent_gradient", "subnormal"};

}  // namespace

const char* VerdictName(Verdict verdict) { return kVerdictNames[static_cast<int>(verdict)]; }

const char* KindName(DivergenceKind kind) { return kKindNames[static_cast<int>(kind)]; }

Verdict Comparison::CountedVerdict(bool count_minor) const {
  if (count_minor || !has_only_minor_divergences()) return verdict;
  return reason.empty() ? Verdict::kAgree : Verdict::kInconclusive;
}

void Comparison::Doubt(const std::string& why) {
  reason = why;
  if (verdict == Verdict::kAgree) verdict = Verdict::kInconclusive;
}

}  // namespace lockstep
