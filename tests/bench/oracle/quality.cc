#include "tests/bench/oracle/quality.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "oracles/compare.h"
#include "program/check.h"
#include "program/data.h"
#include "program/edit.h"
#include "program/listing.h"
#include "program/random.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reference/evaluate.h"

namespace lockstep {
namespace {

constexpr double kGradientFactor = 1.05;
constexpr double kValueFactor = 1.01;

std::vector<ObservedTensor*> TensorsOf(Observation& observation) {
  std::vector<ObservedTensor*> tensors;
  for (CallObservation& call : observation.calls) {
    for (ObservedOutput& output : call.outputs) tensors.push_back(&output.tensor);
    for (ObservedTensor& storage : call.storages) tensors.push_back(&storage);
    for (std::optional<ObservedTensor>& gradient : call.gradients) {
      if (gradient) tensors.push_back(&*gradient);
    }
  }
  return tensors;
}

double Stored(double value, DType dtype) {
  return NearestRepresentable(value, dtype == DType::kComplex64 ? DType::kFloat32 : dtype);
}

// What a target without rounding errors would report. Strides and aliasing are left out, so that
// only elements can give an error away.
Observation AsResult(Observation observation) {
  for (ObservedTensor* tensor : TensorsOf(observation)) {
    for (double& value : tensor->reals) value = Stored(value, tensor->dtype);
    tensor->radii.clear();
    tensor->alternatives.clear();
    tensor->strides.clear();
  }
  for (CallObservation& call : observation.calls) {
    for (ObservedOutput& output : call.outputs) output.storage = ObservedOutput::kUnknownStorage;
  }
  return observation;
}

bool Fails(const Comparison& comparison) {
  return comparison.verdict == Verdict::kDiverged && !comparison.has_only_minor_divergences();
}

// Removes an op that works in place, or replaces an op's result by its first argument.
std::optional<Program> WithoutOp(Program program, size_t region_index, size_t op_index) {
  Region& region = *AllRegions(program)[region_index];
  const Op op = region.ops[op_index];
  if (op.results.size() > 1 || op.args.empty() || !op.args.front().is_ref()) return std::nullopt;
  region.ops.erase(region.ops.begin() + op_index);
  if (!op.results.empty()) ReplaceUses(region, op.results.front(), op.args.front().text);
  if (!CheckProgram(program).ok()) return std::nullopt;
  return program;
}

bool CanBeScaled(double value) { return std::isfinite(value) && value != 0; }

class Trial {
 public:
  Trial(const GeneratedProgram& generated, Random random, const OnMiss& on_miss)
      : program_(generated.program),
        expected_(generated.expected),
        right_(AsResult(generated.expected)),
        random_(random),
        on_miss_(on_miss) {}

  void CountUndecided(OracleQuality& quality) const {
    const Comparison comparison = Compare(program_, expected_, right_);
    quality.right_results_refused += Fails(comparison);
    for (const auto& [dtype, counts] : comparison.values_by_dtype)
      quality.values[dtype].Add(counts);
    for (const auto& [dtype, counts] : comparison.gradients_by_dtype) {
      quality.gradients[dtype].Add(counts);
    }
  }

  // Takes the first op, in random order, whose loss changes an element but no shape or dtype.
  void DropOp(Catches& catches) {
    Program program = program_;
    const std::vector<Region*> regions = AllRegions(program);
    std::vector<std::pair<size_t, size_t>> sites;
    for (size_t region = 0; region < regions.size(); ++region) {
      for (size_t op = 0; op < regions[region]->ops.size(); ++op) sites.emplace_back(region, op);
    }
    random_.Shuffle(sites);
    for (const auto& [region, op] : sites) {
      const std::optional<Program> mutant = WithoutOp(program_, region, op);
      if (!mutant) continue;
      const absl::StatusOr<Observation> observation = Evaluate(*mutant);
      if (!observation.ok()) continue;
      const Observation wrong = AsResult(*observation);
      const Comparison exact = Compare(program_, right_, wrong);
      const auto is_in_form = [](const Divergence& d) { return !d.elements && !IsMinor(d.kind); };
      if (Fails(exact) &&
          std::none_of(exact.divergences.begin(), exact.divergences.end(), is_in_form)) {
        return Judge(wrong, "dropped " + Listing(regions[region]->ops[op]), catches);
      }
    }
  }

  void ScaleGradient(std::map<DType, Catches>& catches) {
    Observation wrong = right_;
    std::vector<ObservedTensor*> gradients;
    for (CallObservation& call : wrong.calls) {
      for (std::optional<ObservedTensor>& gradient : call.gradients) {
        if (gradient) gradients.push_back(&*gradient);
      }
    }
    ObservedTensor* gradient = PickScalable(std::move(gradients));
    if (gradient == nullptr) return;
    for (double& value : gradient->reals) value = Stored(value * kGradientFactor, gradient->dtype);
    Judge(wrong, absl::StrCat("scaled a gradient of ", DTypeName(gradient->dtype)),
          catches[gradient->dtype]);
  }

  void ShiftValue(std::map<DType, Catches>& catches) {
    Observation wrong = right_;
    std::vector<ObservedTensor*> outputs;
    for (CallObservation& call : wrong.calls) {
      for (ObservedOutput& output : call.outputs) outputs.push_back(&output.tensor);
    }
    ObservedTensor* output = PickScalable(std::move(outputs));
    if (output == nullptr) return;
    std::vector<double*> elements;
    for (double& value : output->reals) {
      if (CanBeScaled(value)) elements.push_back(&value);
    }
    double& value = *random_.Pick(elements);
    value = Stored(value * kValueFactor, output->dtype);
    Judge(wrong, absl::StrCat("shifted a value of ", DTypeName(output->dtype), " to ", value),
          catches[output->dtype]);
  }

 private:
  ObservedTensor* PickScalable(std::vector<ObservedTensor*> tensors) {
    std::erase_if(tensors, [](const ObservedTensor* tensor) {
      return std::none_of(tensor->reals.begin(), tensor->reals.end(), CanBeScaled);
    });
    return tensors.empty() ? nullptr : random_.Pick(tensors);
  }

  void Judge(const Observation& wrong, const std::string& error, Catches& catches) const {
    const bool caught = Fails(Compare(program_, expected_, wrong));
    ++catches.planted;
    catches.caught += caught;
    if (!caught && on_miss_) on_miss_(program_, error);
  }

  const Program& program_;
  const Observation& expected_;
  const Observation right_;
  Random random_;
  const OnMiss& on_miss_;
};

}  // namespace

absl::StatusOr<OracleQuality> MeasureOracleQuality(const Generator& generator, uint64_t seed,
                                                   int64_t programs, const OnMiss& on_miss) {
  OracleQuality quality{.programs = programs};
  for (int64_t index = 0; index < programs; ++index) {
    ASSIGN_OR_RETURN(const GeneratedProgram generated, generator.Generate(seed, index));
    Trial trial(generated, Random::Stream(~seed, index), on_miss);
    trial.CountUndecided(quality);
    trial.DropOp(quality.dropped_ops);
    trial.ScaleGradient(quality.scaled_gradients);
    trial.ShiftValue(quality.wrong_values);
  }
  return quality;
}

}  // namespace lockstep
