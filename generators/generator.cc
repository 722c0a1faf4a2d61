#include "generators/generator.h"

#include "generators/builder.h"
#include "generators/moves/moves.h"
#include "generators/near_miss.h"
#include "generators/signature.h"
#include "generators/vetting.h"
#include "program/status.h"

namespace lockstep {
namespace {

constexpr int kPlans = 40;
// A plan gets several tries, so that the plans that are hard to meet do not become rare.
constexpr int kTriesPerPlan = 4;
constexpr int kTriesForANearMiss = 3;

void MissNearly(const Profile& profile, Random& random, GeneratedProgram& generated) {
  for (int tries = 0; tries < kTriesForANearMiss; ++tries) {
    std::optional<Program> changed = NearMissOf(profile, generated.program, random);
    if (!changed ||
        AnalyseFeatures(*changed).families != AnalyseFeatures(generated.program).families)
      continue;
    absl::StatusOr<GeneratedProgram> vetted =
        gen::Vet(profile, *std::move(changed), /*is_near_miss=*/true);
    if (!vetted.ok() ||
        gen::ComparesGradients(vetted->expected) < gen::ComparesGradients(generated.expected)) {
      continue;
    }
    generated = *std::move(vetted);
    return;
  }
}

}  // namespace

absl::StatusOr<Generator> Generator::Load(const std::string& name_or_path) {
  ASSIGN_OR_RETURN(Profile profile, LoadProfile(name_or_path));
  return Generator(std::make_shared<const Profile>(std::move(profile)));
}

Generator::Generator(std::shared_ptr<const Profile> profile) : profile_(std::move(profile)) {}

const std::string& Generator::profile_name() const { return profile_->name; }

uint64_t Generator::profile_hash() const { return profile_->hash; }

absl::StatusOr<GeneratedProgram> Generator::Generate(uint64_t seed, uint64_t index,
                                                     const std::atomic<bool>* cancel) const {
  Random random = Random::Stream(seed, index);
  absl::StatusOr<GeneratedProgram> generated;
  for (int plans = 0; plans < kPlans; ++plans) {
    const gen::Plan plan = gen::DrawPlan(*profile_, random);
    for (int tries = 0; tries < kTriesPerPlan; ++tries) {
      if (cancel != nullptr && *cancel) return absl::CancelledError("interrupted");
      gen::Builder builder(*profile_, plan, random);
      gen::Grow(builder, plan.ops);
      generated = gen::Vet(*profile_, gen::FinishProgram(builder));
      if (!generated.ok()) continue;
      const bool wants_gradients = !plan.no_grad && IsFloating(plan.dtype) && tries < 3;
      if (wants_gradients && !gen::ComparesGradients(generated->expected)) continue;
      const double near_miss = profile_->chances.near_miss * (plan.blocks ? 2 : 1);
      if (near_miss > 0 && random.Chance(near_miss)) MissNearly(*profile_, random, *generated);
      generated->program.name = absl::StrCat("seed", seed, "_", index);
      return generated;
    }
  }
  return Invalid("profile '", profile_->name,
                 "' gave no valid program; the last try: ", generated.status().message());
}

}  // namespace lockstep
