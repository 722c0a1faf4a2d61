#include "corpus/triage.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "corpus/shrink/complexity.h"
#include "corpus/shrink/shrinker.h"
#include "corpus/signature.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

std::vector<int64_t> VersionNumbers(const std::string& version) {
  std::vector<int64_t> numbers;
  for (const absl::string_view part : absl::StrSplit(ReleaseOf(version), '.')) {
    numbers.push_back(std::strtoll(std::string(part).c_str(), nullptr, 10));
  }
  return numbers;
}

// How a program stands to a signature that it covers.
struct Distance {
  int own_ops = 0;
  int excess = 0;  // Ops and features that the signature lacks. A plain op weighs less.
};

std::optional<Distance> DistanceTo(const Program& program, const Signature& signature) {
  const Signature own = SignatureOf(program, signature.symptom);
  if (!CoversCore(own, signature)) return std::nullopt;
  Distance distance{.excess = static_cast<int>(own.features.size() - signature.features.size())};
  ForEachOp(program, [&](const Op& op) {
    if (signature.ops.contains(op.name)) {
      ++distance.own_ops;
    } else {
      distance.excess += shrink::IsPlainOp(op.name) ? 1 : 2;
    }
  });
  return distance;
}

}  // namespace

std::string ReleaseOf(const std::string& version) { return version.substr(0, version.find('+')); }

bool IsInPipeline(const Finding& entry, const std::string& family,
                  const std::vector<std::string>& stages) {
  const Symptom& symptom = entry.signature.symptom;
  return symptom.compiler == family &&
         std::find(stages.begin(), stages.end(), symptom.stage) != stages.end();
}

bool NamesVersion(const Finding& entry, const Setup& target) {
  return entry.versions.contains(ReleaseOf(target.version));
}

bool MayBeFixedIn(const Finding& entry, const Setup& target) {
  return std::any_of(entry.versions.begin(), entry.versions.end(), [&](const std::string& named) {
    return VersionNumbers(named) <= VersionNumbers(target.version);
  });
}

bool HasSymptomAndOpsOf(const Signature& hit, const Finding& entry) {
  const std::set<std::string>& ops = entry.signature.ops;
  return hit.symptom == entry.signature.symptom &&
         std::all_of(ops.begin(), ops.end(), [&](const std::string& op) {
           return hit.ops.contains(op) || !entry.common_ops.contains(op);
         });
}

void CountHit(Finding& finding, const std::set<std::string>& ops) {
  if (finding.hits++ == 0) finding.common_ops = ops;
  std::erase_if(finding.common_ops, [&](const std::string& op) { return !ops.contains(op); });
}

std::optional<Program> Project(
    const Program& program, const Signature& signature,
    const std::function<std::optional<Observation>(const Program&)>& evaluate, Likeness needed) {
  std::optional<Distance> best = DistanceTo(program, signature);
  if (!best) return std::nullopt;
  if (best->excess == 0) return program;

  // Any op of the signature may be the one at fault, so all of them stay. Shapes and data stay too,
  // since only a step that cuts the excess is taken.
  ShrinkOptions options;
  options.evaluate = evaluate;
  options.still_fails = [&](const Program& candidate, const Observation&, int) {
    const std::optional<Distance> distance = DistanceTo(candidate, signature);
    return distance && distance->own_ops >= best->own_ops && distance->excess < best->excess;
  };
  options.on_progress = [&](const Program& smaller) {
    best = DistanceTo(smaller, signature).value_or(*best);
  };
  options.should_stop = [&] { return best->excess == 0; };
  Program projected = Shrink(program, options).program;
  if (LikenessOf(SignatureOf(projected, signature.symptom), signature) < needed)
    return std::nullopt;
  return projected;
}

}  // namespace lockstep
