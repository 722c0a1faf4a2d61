#include "harness/campaign/example_programs.h"

#include <cmath>

#include "generators/blocks/starters.h"
#include "generators/limits.h"
#include "generators/mutation.h"
#include "generators/near_miss.h"
#include "generators/profile.h"
#include "generators/signature.h"
#include "generators/weights.h"
#include "program/edit.h"
#include "program/join.h"
#include "program/status.h"
#include "reports/console.h"

namespace lockstep {
namespace {

// Much of a compile's cost is the same for one op as for several. About half of those drawn are in
// the catalogue, and are passed over.
constexpr int kOpsSideBySide = 14;
constexpr int kTriesForANearMiss = 4;
// The compiler's own tests have run the examples as they are.
constexpr double kNearMissShare = 0.7;
// About one for each pattern and starter. A near miss seldom fires its pattern, so a short campaign
// needs these.
constexpr uint64_t kPatternsUnchangedAtFirst = 68;

// How many of the first `count` numbers fall to a share. They are evenly spaced.
uint64_t ShareOf(uint64_t count, double share) {
  return static_cast<uint64_t>(static_cast<double>(count) * share);
}

class ExampleSource : public ProgramSource {
 public:
  ExampleSource(const Generator& generator, uint64_t seed,
                std::unique_ptr<ExamplePrograms> examples, const std::atomic<bool>* cancel)
      : share_(generator.profile().chances.pattern_example +
               generator.profile().chances.op_example),
        op_share_(generator.profile().chances.op_example / share_),
        // Examples have no family, so the other programs make up for them.
        others_(WithFamiliesTimes(generator, 1 / std::max(1 - share_, 0.1)), seed, cancel),
        examples_(std::move(examples)) {}

  absl::StatusOr<std::optional<GeneratedProgram>> Next(
      uint64_t index, const std::function<bool()>& should_stop) override {
    if (const uint64_t example = ShareOf(index, share_); ShareOf(index + 1, share_) > example) {
      const uint64_t ops = ShareOf(example, op_share_);
      ExamplePrograms::Drawn drawn = ShareOf(example + 1, op_share_) > ops
                                         ? examples_->OfOps(ops)
                                         : examples_->OfPattern(example - ops);
      if (!drawn.ok() || *drawn) return drawn;
    }
    return others_.Next(index, should_stop);
  }

 private:
  const double share_;
  const double op_share_;  // Of the examples.
  SeededSource others_;
  const std::unique_ptr<ExamplePrograms> examples_;
};

}  // namespace

absl::StatusOr<std::optional<Examples::Example>> ExamplePrograms::Get(Examples::Kind kind,
                                                                      uint64_t number,
                                                                      DType dtype) {
  std::atomic<bool>& is_missing = is_missing_[static_cast<size_t>(kind)];
  if (is_missing) return std::nullopt;
  auto example = examples_->Get(kind, seed_, number, dtype);
  if (!absl::IsNotFound(example.status())) return example;
  if (!is_missing.exchange(true)) Remark(absl::StrCat("Warning: ", example.status().message()));
  return std::nullopt;
}

ExamplePrograms::Drawn ExamplePrograms::Judged(Program program) {
  absl::StatusOr<Trial> trial = baseline_.Prepare(std::move(program));
  if (absl::IsInvalidArgument(trial.status()) || absl::IsResourceExhausted(trial.status())) {
    return std::nullopt;
  }
  RETURN_IF_ERROR(trial.status());
  return GeneratedProgram{std::move(trial->program), std::move(trial->expected),
                          trial->against_eager};
}

ExamplePrograms::Drawn ExamplePrograms::NearMiss(const Examples::Example& example, Random& random) {
  for (int tries = 0; tries < kTriesForANearMiss; ++tries) {
    std::optional<Program> changed =
        NearMissOf(generator_.profile(), example.program, random, example.needs_its_data);
    if (!changed) continue;
    Drawn drawn = Judged(*std::move(changed));
    if (!drawn.ok() || *drawn) return drawn;
  }
  return std::nullopt;
}

// In turn, from a place that depends on the seed.
std::optional<Examples::Example> ExamplePrograms::Starter(uint64_t number, Random& random) const {
  const gen::Block& starter = gen::Starters()[(seed_ + number) % gen::Starters().size()];
  std::optional<Program> program = gen::ProgramOfStarter(generator_.profile(), starter, random);
  if (!program) return std::nullopt;
  return Examples::Example{*std::move(program)};
}

ExamplePrograms::Drawn ExamplePrograms::OfPattern(uint64_t number) {
  Random random = Random::Stream(seed_ + 2, number);
  std::optional<Examples::Example> example;
  if (number % 2 == 0) {
    ASSIGN_OR_RETURN(example, Get(Examples::Kind::kPattern, number / 2, DType::kFloat32));
  } else {
    example = Starter(number / 2, random);
  }
  if (!example) return std::nullopt;
  if (number < kPatternsUnchangedAtFirst) {
    Drawn unchanged = Judged(example->program);
    if (unchanged.ok() && *unchanged) (*unchanged)->keeps_its_settings = true;
    return unchanged;
  }
  std::vector<Arg>& config = example->program.options.config;
  const std::vector<Arg> needed = config;
  gen::DrawCompileOptions(generator_.profile(), random, example->program);
  config.insert(config.end(), needed.begin(), needed.end());
  if (!random.Chance(kNearMissShare)) return Judged(example->program);
  if (random.Chance(0.2)) return Mutate(generator_.profile(), example->program, random);
  return NearMiss(*example, random);
}

ExamplePrograms::Drawn ExamplePrograms::OfOps(uint64_t number) {
  Random random = Random::Stream(seed_ + 3, number);
  // The compiler's tests cover the rare dtypes least.
  std::vector<double> weights = generator_.profile().dtypes;
  for (double& weight : weights) weight = std::sqrt(weight);
  const DType dtype = kStorageDTypes[gen::PickWeighted(random, weights)];

  Program whole{.calls = {Call{}}, .options = {.allow_graph_breaks = true}};
  for (int slot = 0; slot < kOpsSideBySide; ++slot) {
    ASSIGN_OR_RETURN(const std::optional<Examples::Example> example,
                     Get(Examples::Kind::kOp, number * kOpsSideBySide + slot, dtype));
    if (!example || !NeedsEager(example->program)) continue;
    std::optional<GeneratedProgram> part;
    if (random.Chance(kNearMissShare)) {
      ASSIGN_OR_RETURN(part, NearMiss(*example, random));
    }
    if (!part) {
      ASSIGN_OR_RETURN(part, Judged(example->program));
    }
    if (part) Join(std::move(part->program), absl::StrCat("p", slot, "_"), whole);
  }
  if (whole.body.ops.empty()) return std::nullopt;
  NormaliseNames(whole);
  gen::DrawCompileOptions(generator_.profile(), random, whole);
  return Judged(std::move(whole));
}

std::unique_ptr<ProgramSource> MakeExampleSource(const Generator& generator, uint64_t seed,
                                                 std::unique_ptr<ExamplePrograms> examples,
                                                 const std::atomic<bool>* cancel) {
  return std::make_unique<ExampleSource>(generator, seed, std::move(examples), cancel);
}

}  // namespace lockstep
