#include "harness/judge/side_by_side.h"

#include "program/join.h"
#include "program/status.h"

namespace lockstep {
namespace {

template <typename T>
std::vector<T> Part(const std::vector<T>& all, Span span) {
  if (all.empty()) return {};
  return {all.begin() + span.first, all.begin() + span.first + span.count};
}

Observation PartOf(const Observation& whole, const Place& place) {
  const CallObservation& call = whole.calls.front();
  CallObservation part{Part(call.outputs, place.outputs), Part(call.gradients, place.inputs),
                       Part(call.storages, place.storages)};
  const auto first = static_cast<int>(place.storages.first);
  const auto count = static_cast<int>(place.storages.count);
  for (ObservedOutput& output : part.outputs) {
    if (output.storage == ObservedOutput::kUnknownStorage) continue;
    const bool is_own = output.storage >= first && output.storage < first + count;
    output.storage += is_own ? -first : count;
  }
  return {.calls = {std::move(part)}};
}

bool HasEveryPart(const Observation& actual, const CallObservation& expected) {
  if (actual.outcome != Observation::Outcome::kRan || actual.calls.size() != 1) return false;
  const CallObservation& call = actual.calls.front();
  const auto all_or_none = [](const auto& seen, const auto& wanted) {
    return seen.empty() || seen.size() == wanted.size();
  };
  return !call.failure && call.outputs.size() == expected.outputs.size() &&
         all_or_none(call.gradients, expected.gradients) &&
         all_or_none(call.storages, expected.storages);
}

}  // namespace

absl::StatusOr<std::optional<std::vector<Comparison>>> CheckSideBySide(
    Subject& subject, Baseline& baseline, const std::vector<const Program*>& programs, int job) {
  Program whole{.calls = {Call{}}};
  std::vector<Place> places;
  places.reserve(programs.size());
  for (const Program* program : programs) {
    places.push_back(Join(*program, absl::StrCat("p", places.size(), "_"), whole));
  }
  absl::StatusOr<Trial> trial = baseline.Prepare(std::move(whole));
  if (absl::IsCancelled(trial.status())) return trial.status();
  if (!trial.ok()) return std::nullopt;
  ASSIGN_OR_RETURN(const Checked checked, subject.Check(*trial, {job}));
  if (!HasEveryPart(checked.actual, trial->expected.calls.front())) return std::nullopt;
  std::vector<Comparison> comparisons;
  comparisons.reserve(programs.size());
  for (size_t i = 0; i < programs.size(); ++i) {
    comparisons.push_back(subject.Judge({*programs[i], PartOf(trial->expected, places[i])},
                                        PartOf(checked.actual, places[i])));
  }
  return comparisons;
}

}  // namespace lockstep
