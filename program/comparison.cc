#include "program/comparison.h"

#include <array>

namespace lockstep {
namespace {

constexpr std::array kVerdictNames = {"agree", "diverged", "unsupported", "invalid"};
constexpr std::array kKindNames = {"crash", "hang",   "error",          "shape",
                                   "dtype", "value",  "mutation",       "gradient",
                                   "alias", "stride", "absent_gradient"};

}  // namespace

const char* VerdictName(Verdict verdict) { return kVerdictNames[static_cast<int>(verdict)]; }

const char* KindName(DivergenceKind kind) { return kKindNames[static_cast<int>(kind)]; }

std::optional<DivergenceKind> KindFromName(absl::string_view name) {
  for (size_t i = 0; i < kKindNames.size(); ++i) {
    if (name == kKindNames[i]) return static_cast<DivergenceKind>(i);
  }
  return std::nullopt;
}

}  // namespace lockstep
