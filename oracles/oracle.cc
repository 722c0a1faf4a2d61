#include "oracles/oracle.h"

#include "absl/strings/str_cat.h"

namespace lockstep {

std::string CallPair::OutputName(size_t output) const {
  return absl::StrCat("output ", program.body.outputs[output]);
}

Divergence CallPair::Diverged(DivergenceKind kind, size_t subject,
                              const std::string& message) const {
  return {.kind = kind,
          .call = index,
          .index = static_cast<int>(subject),
          .message =
              program.calls.size() > 1 ? absl::StrCat("call ", index + 1, ": ", message) : message};
}

}  // namespace lockstep
