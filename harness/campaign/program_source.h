#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "generators/generator.h"
#include "program/finding.h"

namespace lockstep {

// Where a campaign gets its programs.
class ProgramSource {
 public:
  virtual ~ProgramSource() = default;

  // Called from several threads, once for each index of the shard, in roughly rising order. Nullopt
  // ends the campaign. A source that may have to wait polls `should_stop`.
  virtual absl::StatusOr<std::optional<GeneratedProgram>> Next(
      uint64_t index, const std::function<bool()>& should_stop) = 0;

  // Called from several threads, for each program that the target has run.
  virtual absl::Status Ran(uint64_t /*index*/, const Program& /*program*/,
                           const std::vector<std::string>& /*reached*/, double /*seconds*/) {
    return absl::OkStatus();
  }

  // Called after each program, with the campaign's counts so far.
  virtual void Learn(const Counts& /*counts*/) {}

  // Called once, at the end. Goes into summary.json under "guided".
  virtual Tally Statistics() { return {}; }
};

// Program `index` of a seed.
class SeededSource : public ProgramSource {
 public:
  SeededSource(Generator generator, uint64_t seed, const std::atomic<bool>* cancel = nullptr)
      : generator_(std::move(generator)), seed_(seed), cancel_(cancel) {}

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override {
    return generator_.Generate(seed_, index, cancel_);
  }

 private:
  Generator generator_;
  uint64_t seed_;
  const std::atomic<bool>* cancel_;
};

}  // namespace lockstep
