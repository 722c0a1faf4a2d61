#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "compiled/target.h"
#include "harness/campaign/program_source.h"
#include "harness/judge/baseline.h"
#include "program/random.h"

namespace lockstep {

// Turns a compiler's own examples into programs to test. Safe to share between threads. Each method
// gives nullopt if this draw came to nothing.
class ExamplePrograms {
 public:
  using Drawn = absl::StatusOr<std::optional<GeneratedProgram>>;

  ExamplePrograms(std::unique_ptr<Examples> examples, Generator generator, Baseline& baseline,
                  uint64_t seed)
      : examples_(std::move(examples)),
        generator_(std::move(generator)),
        baseline_(baseline),
        seed_(seed) {}

  // What a rewrite is meant to match, or a near miss of it.
  Drawn OfPattern(uint64_t number);
  // Several ops that the catalogue lacks, side by side, most of them with one thing changed.
  Drawn OfOps(uint64_t number);
  Drawn NearMiss(const Examples::Example& example, Random& random);

 private:
  absl::StatusOr<std::optional<Examples::Example>> Get(Examples::Kind kind, uint64_t number,
                                                       DType dtype);
  std::optional<Examples::Example> Starter(uint64_t number, Random& random) const;
  Drawn Judged(Program program);

  const std::unique_ptr<Examples> examples_;
  const Generator generator_;
  Baseline& baseline_;
  const uint64_t seed_;
  std::array<std::atomic<bool>, 2> is_missing_ = {};  // By kind.
};

// Program `index` of a seed, where the profile's shares of the indices are examples.
std::unique_ptr<ProgramSource> MakeExampleSource(const Generator& generator, uint64_t seed,
                                                 std::unique_ptr<ExamplePrograms> examples,
                                                 const std::atomic<bool>* cancel);

}  // namespace lockstep
