#include "tests/compiled/torch/pytorch.h"

#include <map>
#include <memory>

namespace lockstep::testing {

Target& SharedTorchTarget(const std::string& mode) {
  static std::map<std::string, std::unique_ptr<Target>> targets;
  std::unique_ptr<Target>& target = targets[mode];
  if (target == nullptr) target = MakeTorchTarget({.target = "torch:" + mode, .python = kPython});
  return *target;
}

}  // namespace lockstep::testing
