#include "corpus/shrink/shrinker.h"

#include <algorithm>
#include <map>
#include <thread>

#include "corpus/shrink/complexity.h"
#include "corpus/shrink/reducer.h"
#include "program/check.h"
#include "program/edit.h"
#include "program/io.h"
#include "program/limits.h"
#include "program/linear_rules.h"
#include "program/traverse.h"

namespace lockstep {
namespace shrink {
namespace {

// Each attempt costs a compile, so the reducers that remove the most at a stroke come first. Large
// sizes go before all else, since they make every later attempt slow.
constexpr Reducer kStructuralReducers[] = {CutLargeSizes, DropCalls, DropOutputs,   CutOps,
                                           InlineRegions, BypassOps, TrimSignatures};
// These cannot remove an op, and are worth their attempts only once few ops are left.
constexpr Reducer kDetailReducers[] = {UsePlainOps, SimplifyInputs, ReduceSizes, SimplifyDTypes,
                                       SimplifyArgs};

struct Candidate {
  Program program;
  Observation expected;
  uint64_t hash;
  size_t position;  // Of its attempt.
};

// The one place where a candidate is validated, tried and adopted.
class Search {
 public:
  Search(Program program, const ShrinkOptions& options)
      : options_(options), result_{.program = std::move(program)} {}

  ShrinkResult Run() && {
    // Dead code is an attempt like any other: a compiler can trip over it.
    Sweep([](const Context&) { return std::vector<Attempt>{{[](Program&) { return true; }}}; });
    do {
      while (SweepAll(kStructuralReducers)) {
      }
    } while (SweepAll(kDetailReducers));
    Sweep(SimplifyData);
    return std::move(result_);
  }

 private:
  template <size_t kCount>
  bool SweepAll(const Reducer (&reducers)[kCount]) {
    bool progress = false;
    for (const Reducer reducer : reducers) progress |= Sweep(reducer);
    return progress;
  }

  // After a success the attempts are made anew, and the sweep goes on from the same position.
  bool Sweep(Reducer reducer) {
    bool progress = false;
    size_t position = 0;
    while (!Stopped()) {
      std::optional<Candidate> found =
          FirstFailing(reducer({result_.program, options_.evaluate}), position);
      if (!found) break;
      position = found->position;
      result_.program = std::move(found->program);
      result_.expected = std::move(found->expected);
      if (options_.on_progress) options_.on_progress(result_.program, result_.expected);
      progress = true;
    }
    return progress;
  }

  bool Stopped() {
    result_.stopped_early =
        result_.stopped_early || (options_.should_stop && options_.should_stop());
    return result_.stopped_early;
  }

  // The earliest attempt that fails wins, so the result is the same for any number of jobs.
  std::optional<Candidate> FirstFailing(const std::vector<Attempt>& attempts, size_t position) {
    const Complexity current = ComplexityOf(result_.program);
    while (position < attempts.size()) {
      std::vector<Candidate> batch;
      for (; position < attempts.size() && batch.size() < std::max(options_.jobs, 1); ++position) {
        if (Stopped()) return std::nullopt;
        std::optional<Candidate> candidate = Prepare(attempts[position], position, current);
        if (candidate) batch.push_back(*std::move(candidate));
      }
      TryAll(batch);
      for (Candidate& candidate : batch) {
        if (fails_[candidate.hash]) return std::move(candidate);
      }
    }
    return std::nullopt;
  }

  std::optional<Candidate> Prepare(const Attempt& attempt, size_t position,
                                   const Complexity& current) {
    for (const Edit& edit : attempt) {
      Program program = result_.program;
      if (!edit(program)) continue;
      Tidy(program);
      if (!CheckProgram(program).ok() || ComplexityOf(program) >= current ||
          LargestTensor(program) > kMaxElements ||
          CountNonlinearRuleOutputs(program) > CountNonlinearRuleOutputs(result_.program)) {
        continue;
      }
      const uint64_t hash = ProgramHash(program);
      if (const auto known = fails_.find(hash); known != fails_.end() && !known->second) break;
      std::optional<Observation> expected = options_.evaluate(program);
      if (expected) return Candidate{std::move(program), *std::move(expected), hash, position};
    }
    return std::nullopt;
  }

  // One spelling for each program, so that the memo recognises it.
  static void Tidy(Program& program) {
    RemoveDeadCode(program);
    NormaliseNames(program);
    program.description.clear();
    for (Region* region : AllRegions(program)) {
      for (Op& op : region->ops) op.line = 0;
    }
  }

  void TryAll(const std::vector<Candidate>& batch) {
    std::vector<std::jthread> threads;
    for (size_t job = 0; job < batch.size(); ++job) {
      const auto [entry, is_new] = fails_.emplace(batch[job].hash, false);
      if (!is_new) continue;
      ++result_.attempts;
      const auto run = [this, &candidate = batch[job], &fails = entry->second, job] {
        fails = options_.still_fails(candidate.program, candidate.expected, static_cast<int>(job));
      };
      if (job + 1 == batch.size()) {
        run();
      } else {
        threads.emplace_back(run);
      }
    }
  }

  const ShrinkOptions& options_;
  ShrinkResult result_;
  std::map<uint64_t, bool> fails_;
};

}  // namespace
}  // namespace shrink

ShrinkResult Shrink(Program program, const ShrinkOptions& options) {
  return shrink::Search(std::move(program), options).Run();
}

}  // namespace lockstep
