#include "generators/draw/samplers.h"

namespace lockstep::gen {
namespace {

constexpr std::array kGroups = {TensorSamplers, NumberSamplers, ShapeSamplers, ListSamplers};

}  // namespace

const Sampler* FindSampler(absl::string_view name) {
  for (const auto group : kGroups) {
    for (const Sampler& sampler : group()) {
      if (name == sampler.name) return &sampler;
    }
  }
  return nullptr;
}

std::vector<std::string> SamplerNames() {
  std::vector<std::string> names;
  for (const auto group : kGroups) {
    for (const Sampler& sampler : group()) names.emplace_back(sampler.name);
  }
  return names;
}

}  // namespace lockstep::gen
