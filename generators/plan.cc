#include "generators/plan.h"

#include "generators/draw/drawable_ops.h"
#include "generators/moves/moves.h"
#include "generators/weights.h"

namespace lockstep::gen {
namespace {

constexpr std::array kEmphasis = {0.05, 1.0, 1.0, 1.0, 4.0};
constexpr std::array kMoveEmphasis = {0.3, 1.0, 1.0, 2.5};
constexpr int64_t kElementsOfABlocksInput = 400;
// Many rewrites apply to inference alone.
constexpr double kInferenceShareOfBlocks = 0.3;

Profile::Weights DrawWeights(const Profile& profile, Random& random) {
  Profile::Weights weights = profile.weights;
  const std::vector<DrawableOp>& ops = DrawableOps();
  const uint64_t emphasis_seed = random.Next();
  double total = 0;
  for (size_t i = 0; i < ops.size(); ++i) {
    weights.ops[i] *= Random(emphasis_seed + ops[i].category).Pick(kEmphasis);
    total += weights.ops[i];
  }
  // A favourite op meets itself and its neighbours far more often than its weight would let it.
  if (random.Chance(0.5)) weights.ops[PickWeighted(random, profile.weights.ops)] += total / 8;
  for (size_t i = 0; i < weights.moves.size(); ++i) {
    if (!Moves()[i].is_block) weights.moves[i] *= random.Pick(kMoveEmphasis);
  }
  weights.moves[kSingleOpMove] = profile.weights.moves[kSingleOpMove];
  return weights;
}

// Draws nothing for a chance of 0, so that a profile without the property keeps its programs.
bool Has(double chance, Random& random) { return chance > 0 && random.Chance(chance); }

void DrawRealSizes(const Profile& profile, bool vary, Random& random, Plan& plan) {
  // A size that varies is small in some calls, so that it crosses the compiler's thresholds.
  const auto draw = [&](const std::vector<int64_t>& from, bool varying) {
    const int64_t large_call = random.Between(0, plan.calls - 1);
    return Extent::PerCall(varying ? plan.calls : 1, [&](int call) {
      return random.Pick(varying && call != large_call && random.Chance(0.6) ? profile.sizes
                                                                             : from);
    });
  };
  int64_t elements = 0;
  if (Has(profile.chances.matrices, random)) {
    plan.sizes = {draw(profile.matrix_sizes, vary), draw(profile.matrix_sizes, false),
                  draw(profile.matrix_sizes, false)};
    elements = std::max(plan.sizes[0].max(), plan.sizes[1].max());
    elements *= std::max(elements, plan.sizes[2].max());
  } else if (Has(profile.chances.long_dimension, random)) {
    plan.sizes[0] = plan.sizes[1] = draw(profile.long_sizes, vary);
    elements = 2 * plan.sizes[0].max();
  } else if (plan.blocks) {
    elements = kElementsOfABlocksInput;
  }
  plan.max_input_elements = std::max(plan.max_input_elements, elements);
  plan.max_elements = std::max(plan.max_elements, 3 * elements);
}

void DrawSizes(const Profile& profile, Random& random, Plan& plan) {
  const bool vary = plan.calls > 1 && random.Chance(0.6);
  const auto draw = [&](const std::vector<int64_t>& from, bool varying) {
    return Extent::PerCall(varying ? plan.calls : 1, [&](int) { return random.Pick(from); });
  };
  for (int i = 0; i < 3; ++i) {
    plan.sizes.push_back(draw(profile.sizes, vary && (i == 0 || random.Chance(0.3))));
  }
  plan.max_input_elements = profile.max_elements;
  plan.max_elements = 4 * profile.max_elements;
  if (random.Chance(profile.chances.edge_size)) {
    plan.sizes[0] = draw(profile.edge_sizes, vary);
    const int64_t edge = plan.sizes[0].max();
    plan.max_input_elements = std::max(plan.max_input_elements, edge * (edge > 200 ? 2 : 6));
    plan.max_elements = std::max(plan.max_elements, 2 * plan.max_input_elements);
  }
  DrawRealSizes(profile, vary, random, plan);
  if (plan.empty_tensors) {
    const int64_t empty_call = random.Between(0, plan.calls - 1);
    const Extent usual = plan.sizes[0];
    plan.sizes.push_back(Extent::PerCall(
        plan.calls, [&](int call) { return !vary || call == empty_call ? 0 : usual[call]; }));
  }
}

}  // namespace

Plan DrawPlan(const Profile& profile, Random& random) {
  const Profile::Chances& chances = profile.chances;
  Plan plan;
  plan.ops = static_cast<int>(random.Between(profile.min_ops, profile.max_ops));
  if (profile.max_calls > 1 && random.Chance(chances.several_calls)) {
    plan.calls = random.Chance(0.5) ? 2 : static_cast<int>(random.Between(2, profile.max_calls));
  }
  for (size_t i = 0; i < kFamilies.size(); ++i)
    plan.families[i] = random.Chance(chances.families[i]);
  plan.weights = DrawWeights(profile, random);

  plan.no_grad = random.Chance(chances.no_grad);
  plan.dtype = kStorageDTypes[PickWeighted(random, profile.dtypes)];
  if (profile.exact || random.Chance(chances.small_ints)) plan.data = Distribution::kSmallInts;
  if (!profile.exact && random.Chance(chances.hard_data)) plan.data = Distribution::kHard;
  plan.vary_layouts = random.Chance(0.65);
  plan.vary_scalars = random.Chance(0.8);
  plan.empty_tensors = random.Chance(chances.empty_tensors);
  plan.rich_signature = random.Chance(chances.rich_signature);

  // A further call tells most when it passes something else.
  const double boost = plan.calls > 1 ? 1.7 : 1;
  plan.other_dtype = random.Chance(chances.mixed_dtypes) ? 0.35 : 0;
  plan.strided = random.Chance(boost * chances.strided_inputs) ? 0.6 : 0;
  plan.overlap = random.Chance(boost * chances.overlapping_inputs) ? 0.6 : 0;
  plan.scalar_value = random.Chance(boost * chances.scalar_values) ? 0.5 : 0;
  plan.blocks = Has(chances.blocks, random);
  if (plan.blocks && chances.no_grad > 0) plan.no_grad |= random.Chance(kInferenceShareOfBlocks);
  DrawSizes(profile, random, plan);
  return plan;
}

}  // namespace lockstep::gen
