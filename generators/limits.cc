#include "generators/limits.h"

#include "generators/draw/drawable_ops.h"
#include "generators/moves/moves.h"
#include "generators/profile.h"
#include "program/unsupported.h"

namespace lockstep {
namespace {

void Scale(const std::string& name, double factor, Profile::Weights& weights) {
  for (const gen::DrawableOp& op : gen::DrawableOps()) {
    if (op.spec->name == name) weights.ops[op.index] *= factor;
  }
  for (size_t i = 0; i < gen::Moves().size(); ++i) {
    if (gen::Moves()[i].name == name) weights.moves[i] *= factor;
  }
}

double WeightOfFamily(const Profile& profile, Family family) {
  double weight = 0;
  for (size_t i = 0; i < gen::Moves().size(); ++i) {
    const gen::Move& move = gen::Moves()[i];
    if (move.family == family && move.supplies_family) weight += profile.weights.moves[i];
  }
  return weight;
}

}  // namespace

// Vetting has the last word. The rest saves drawing what it would throw away.
Generator Without(const Generator& generator, const std::set<std::string>& unsupported) {
  Profile profile = generator.profile();
  profile.unsupported = unsupported;
  Profile::Chances& chances = profile.chances;
  if (unsupported.contains(kGradients)) chances.no_grad = 1;
  for (const auto& [word, chance] : {std::pair{"several_calls", &chances.several_calls},
                                     {"strided_input", &chances.strided_inputs},
                                     {"overlapping_inputs", &chances.overlapping_inputs},
                                     {"empty_input", &chances.empty_tensors},
                                     {"hard_data", &chances.hard_data}}) {
    if (unsupported.contains(word)) *chance = 0;
  }
  for (size_t i = 0; i < kFamilies.size(); ++i) {
    if (unsupported.contains(FamilyName(kFamilies[i]))) chances.families[i] = 0;
  }
  for (size_t i = 0; i < kStorageDTypes.size(); ++i) {
    if (unsupported.contains(DTypeName(kStorageDTypes[i]))) profile.dtypes[i] = 0;
  }
  // A profile that has only such dtypes is left for vetting to refuse.
  if (std::ranges::max(profile.dtypes) == 0) profile.dtypes = generator.profile().dtypes;
  for (const std::string& word : unsupported) Scale(word, 0, profile.weights);
  return Generator(std::make_shared<const Profile>(std::move(profile)));
}

Generator WithFamiliesTimes(const Generator& generator, double factor) {
  Profile profile = generator.profile();
  for (double& chance : profile.chances.families) chance = std::min(chance * factor, 1.0);
  return Generator(std::make_shared<const Profile>(std::move(profile)));
}

Generator WithOpFactors(const Generator& generator, const std::map<std::string, double>& factors) {
  Profile profile = generator.profile();
  for (const auto& [name, factor] : factors) Scale(name, factor, profile.weights);
  // A program that is to have a family gets one of its moves, however light they all are.
  for (size_t i = 0; i < kFamilies.size(); ++i) {
    const double before = WeightOfFamily(generator.profile(), kFamilies[i]);
    if (before > 0) profile.chances.families[i] *= WeightOfFamily(profile, kFamilies[i]) / before;
  }
  return Generator(std::make_shared<const Profile>(std::move(profile)));
}

}  // namespace lockstep
