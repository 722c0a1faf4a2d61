#pragma once

#include <mutex>

#include "harness/campaign/program_source.h"

namespace lockstep {

// The group of Counts with, for each op, the programs that have it and that the target refused
// or never got.
inline constexpr char kRefusedOps[] = "refused_ops";

// Of a refused program's ops, those that the refusal names; if it names none, all.
Tally SuspectOps(const Tally& ops, const Comparison& refusal);

// Draws fewer of the ops that the target keeps refusing. Program `index` of a seed then depends on
// what has come before it.
class AdaptiveSource : public ProgramSource {
 public:
  AdaptiveSource(const Generator& generator, uint64_t seed, const std::atomic<bool>* cancel)
      : base_(generator), current_(generator), seed_(seed), cancel_(cancel) {}

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override;
  void Learn(const Counts& counts) override;

 private:
  const Generator base_;
  std::mutex mutex_;
  Generator current_;
  uint64_t seed_;
  const std::atomic<bool>* cancel_;
};

}  // namespace lockstep
