#include "harness/campaign/adaptive_source.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "generators/limits.h"

namespace lockstep {
namespace {

// Never zero: an op may have been blamed for its neighbours, or be refused only for some arguments.
constexpr double kLeastFactor = 0.03;

Tally OpsNamedIn(const std::string& text, const Tally& ops) {
  Tally named;
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" :,'\"()<>"))) {
    // As in aten.fmin.default. Many bare names of ops are plain English too.
    const std::vector<std::string> parts = absl::StrSplit(word, '.', absl::SkipEmpty());
    for (const std::string& part : parts) {
      if (parts.size() > 1 && ops.contains(part)) named[part] = 1;
    }
  }
  return named;
}

Tally OpsRefusedByName(const Counts& counts) {
  const auto reasons = counts.find(VerdictName(Verdict::kUnsupported));
  Tally named;
  if (reasons == counts.end()) return named;
  for (const auto& [reason, count] : reasons->second)
    named.merge(OpsNamedIn(reason, counts.at("ops")));
  return named;
}

}  // namespace

Tally SuspectOps(const Tally& ops, const Comparison& refusal) {
  const Tally named = OpsNamedIn(
      refusal.divergences.empty() ? refusal.reason : refusal.divergences.front().error, ops);
  return named.empty() ? ops : named;
}

absl::StatusOr<std::optional<GeneratedProgram>> AdaptiveSource::Next(uint64_t index,
                                                                     const std::function<bool()>&) {
  const Generator generator = [this] {
    const std::lock_guard lock(mutex_);
    return current_;
  }();
  return generator.Generate(seed_, index, cancel_);
}

void AdaptiveSource::Learn(const Counts& counts) {
  const auto refusals = counts.find(kRefusedOps);
  if (refusals == counts.end()) return;
  const Tally named = OpsRefusedByName(counts);
  std::map<std::string, double> factors;
  for (const auto& [op, refused] : refusals->second) {
    const int64_t taken = CountOf(counts, "ops", op) - refused;
    // Once is enough if the target itself says which op it was.
    if (taken == 0 && named.contains(op)) factors[op] = kLeastFactor;
    // Up to a third of an innocent op's programs are lost to their other ops.
    const double odds = static_cast<double>(taken + 1) / static_cast<double>(2 * refused + 1);
    if (refused < 2 || odds >= 1 || factors.contains(op)) continue;
    factors[op] = std::max(odds * odds, kLeastFactor);
  }
  const std::lock_guard lock(mutex_);
  current_ = WithOpFactors(base_, factors);
}

}  // namespace lockstep
