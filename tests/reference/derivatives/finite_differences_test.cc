// The reference's gradients against central differences of its own values, in float64.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "generators/generator.h"
#include "generators/moves/moves.h"
#include "generators/profile.h"
#include "program/data.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "program/random.h"
#include "program/traverse.h"
#include "reference/evaluate.h"
#include "reference/tensor/layout.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

constexpr double kStep = 1e-6;

// A sum of elements times weights.
struct Projection {
  void Add(const ObservedTensor& tensor, size_t i, double weight) {
    value += weight * tensor.reals[i];
    size += std::abs(weight * tensor.reals[i]);
    if (!tensor.radii.empty()) radius += std::abs(weight) * tensor.radii[i];
  }

  double value = 0;
  double size = 0;
  double radius = 0;
};

// The function whose gradient the program's backward pass computes.
Projection Loss(const Program& program, const Observation& observation) {
  const std::vector<double> pattern = CotangentPattern(program.calls[0]);
  Projection loss;
  const std::vector<ObservedOutput>& outputs = observation.calls[0].outputs;
  for (size_t k = 0; k < outputs.size(); ++k) {
    for (size_t i = 0; i < outputs[k].tensor.reals.size(); ++i) {
      loss.Add(outputs[k].tensor, i, pattern[(i + k * kCotangentShift) % pattern.size()]);
    }
  }
  return loss;
}

// For each storage; empty unless all inputs on it require a gradient.
using Direction = std::vector<std::vector<double>>;

Direction RandomDirection(const Call& call, Random& random) {
  Direction direction;
  for (const Storage& storage : call.storages) {
    const bool is_held_fixed = std::any_of(
        call.bindings.begin(), call.bindings.end(),
        [&](const Binding& b) { return b.storage == storage.name && !b.requires_grad; });
    direction.emplace_back(is_held_fixed || !IsFloating(storage.dtype) ? 0 : storage.size);
    for (double& component : direction.back()) component = 2 * random.Uniform() - 1;
  }
  return direction;
}

std::optional<Projection> LossAt(Program program, const Direction& direction, double step) {
  for (size_t s = 0; s < direction.size(); ++s) {
    if (direction[s].empty()) continue;
    Storage& storage = program.calls[0].storages[s];
    if (storage.dtype != DType::kFloat64) return std::nullopt;
    storage.data = {.reals = InitialElements(storage).reals};
    for (size_t i = 0; i < direction[s].size(); ++i)
      storage.data.reals[i] += step * direction[s][i];
  }
  const absl::StatusOr<Observation> observation = Evaluate(program);
  return observation.ok() ? std::optional(Loss(program, *observation)) : std::nullopt;
}

Projection SlopeByGradients(const GeneratedProgram& generated, const Direction& direction) {
  const Call& call = generated.program.calls[0];
  Projection slope;
  for (size_t input = 0; input < call.bindings.size(); ++input) {
    const std::optional<ObservedTensor>& gradient = generated.expected.calls[0].gradients[input];
    const Binding& binding = call.bindings[input];
    if (!gradient || direction[call.StorageIndex(binding.storage)].empty()) continue;
    const std::vector<int64_t> positions =
        reference::Layout{binding.sizes, binding.strides, binding.offset}.Positions();
    for (size_t i = 0; i < positions.size(); ++i) {
      slope.Add(*gradient, i, direction[call.StorageIndex(binding.storage)][positions[i]]);
    }
  }
  return slope;
}

// In these, the gradient is by design not the derivative.
bool CutsGradients(const Program& program) {
  const std::set<std::string> cutting = {"detach", "no_grad", "view_dtype", "item"};
  bool cuts = false;
  ForEachOp(program, [&](const Op& op) {
    cuts |= cutting.contains(op.name) ||
            (op.name == "embedding" && !ArgNamed(op, "padding_idx").is_none());
  });
  return cuts;
}

// Whether it could check a derivative other than zero; a wrong one fails the test.
bool CheckDerivative(const GeneratedProgram& generated, Random& random) {
  const Program& program = generated.program;
  if (CutsGradients(program)) return false;
  const Direction direction = RandomDirection(program.calls[0], random);
  const std::optional<Projection> before = LossAt(program, direction, -kStep);
  const std::optional<Projection> after = LossAt(program, direction, kStep);
  if (!before || !after) return false;
  const Projection here = Loss(program, generated.expected);
  const Projection slope = SlopeByGradients(generated, direction);
  const double left = (here.value - before->value) / kStep;
  const double right = (after->value - here.value) / kStep;
  const double tolerance = 1e-4 * slope.size + 1e-7 * (1 + here.size);
  // At a kink, a jump or a pole there is nothing to compare.
  if (!(std::abs(left - right) < tolerance) || !std::isfinite(here.radius + slope.radius))
    return false;
  EXPECT_NEAR(slope.value, (left + right) / 2, tolerance + slope.radius) << Listing(program);
  return std::abs(right) > 100 * (tolerance + slope.radius);
}

// Float64 programs on smooth data, without hooks or custom rules.
Profile SmoothProfile() {
  Profile profile = LoadProfile("default").value();
  profile.chances = {.strided_inputs = 0.3, .overlapping_inputs = 0.1};
  profile.max_elements = 32;
  for (size_t i = 0; i < kStorageDTypes.size(); ++i)
    profile.dtypes[i] = kStorageDTypes[i] == DType::kFloat64;
  return profile;
}

// Checks programs that have the op until three of them had a derivative; false if none had.
bool CheckOp(size_t op_index) {
  const OpSpec& spec = OpCatalogue()[op_index];
  Profile profile = SmoothProfile();
  profile.min_ops = profile.max_ops = 1;
  for (double& weight : profile.weights.moves) weight = 0;
  profile.weights.moves[gen::kSingleOpMove] = 1;
  // The other ops remain, to make the operands that this one needs.
  profile.weights.ops[op_index] =
      std::accumulate(profile.weights.ops.begin(), profile.weights.ops.end(), 0.0) * 4;
  const Generator generator(std::make_shared<const Profile>(std::move(profile)));
  Random random(op_index);
  int checked = 0;
  for (int index = 0; index < 30 && checked < 3; ++index) {
    const absl::StatusOr<GeneratedProgram> generated = generator.Generate(op_index, index);
    if (!generated.ok()) break;
    if (!AnalyseFeatures(generated->program).ops.contains(spec.name)) continue;
    checked += CheckDerivative(*generated, random);
  }
  return checked > 0;
}

// The derivative is zero, or there is none.
bool IsFlat(const OpSpec& spec) {
  const std::set<std::string> categories = {"compare", "factory", "scalar"};
  const std::set<std::string> ops = {
      "all",           "any",     "argmax", "argmin",       "argsort",  "ceil",
      "count_nonzero", "detach",  "floor",  "floor_divide", "isfinite", "isinf",
      "isnan",         "nonzero", "round",  "sign",         "trunc",    "view_dtype"};
  return categories.contains(spec.category) || ops.contains(spec.name) ||
         spec.name.starts_with("bitwise_") || spec.name.starts_with("logical_");
}

// These need other ops around them, as in ConfirmWholePrograms, or work only in float32.
bool NeedsContext(const OpSpec& spec) {
  const std::set<std::string> categories = {"complex", "control",   "custom", "jagged",
                                            "opaque",  "transform", "write"};
  return categories.contains(spec.category) || spec.mutates_first_arg;
}

TEST(FiniteDifferences, ConfirmEachOp) {
  for (size_t i = 0; i < OpCatalogue().size(); ++i) {
    const OpSpec& spec = OpCatalogue()[i];
    if (IsFlat(spec) || NeedsContext(spec)) continue;
    EXPECT_TRUE(CheckOp(i)) << "no program checked the derivative of " << spec.name;
  }
}

TEST(FiniteDifferences, ConfirmWholePrograms) {
  Profile profile = SmoothProfile();
  for (const Family family :
       {Family::kVmap, Family::kNested, Family::kControlFlow, Family::kMutation}) {
    profile.chances.families[static_cast<int>(family)] = 0.3;
  }
  const Generator generator(std::make_shared<const Profile>(std::move(profile)));
  Random random(1);
  int checked = 0;
  for (int index = 0; index < 600; ++index) {
    checked += CheckDerivative(generator.Generate(1, index).value(), random);
  }
  EXPECT_GT(checked, 300);
}

}  // namespace
}  // namespace lockstep
