#include "corpus/likeness.h"

#include <algorithm>
#include <tuple>

#include "corpus/shrink/complexity.h"
#include "corpus/signature.h"
#include "program/features.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

using Ops = std::set<std::string>;

// Shorter texts, such as a bare KeyError's, are too common to tell a bug by.
constexpr size_t kMinErrorLength = 24;
// What follows tends to be detail and advice.
constexpr size_t kErrorLengthCompared = 60;

// A factory, a size or a jagged constructor makes what an input could have been.
bool IsIncidental(const std::string& op) {
  const OpSpec* spec = FindOpSpec(op);
  return shrink::IsPlainOp(op) || op == "nested_tensor_from_jagged" ||
         (spec != nullptr && (spec->category == "factory" || op == "size" || op == "numel"));
}

Ops CoreOps(const Signature& signature) {
  Ops core = signature.ops;
  std::erase_if(core, IsIncidental);
  return core;
}

// A jagged value keeps its holes through shrinking only if the bug needs them.
bool HasHoles(const Program& program) {
  bool found = AnalyseFeatures(program).details.contains("holes");
  ForEachOp(program, [&found](const Op& op) {
    found |= op.name == "nested_tensor_from_jagged" && !ArgNamed(op, "lengths").is_none();
  });
  return found;
}

// A region or a custom op says where a bug is, but not which.
bool NamesABug(const std::string& op) {
  const OpSpec* spec = FindOpSpec(op);
  return spec == nullptr || (spec->regions == 0 && spec->category != "custom" && op != "opaque");
}

// The ops of a core that could be to blame.
struct Suspects {
  Ops computing;
  // Beside an op that computes, a view most likely just gives it the shape or strides it trips
  // over.
  Ops views;
};

Suspects SuspectsIn(const Ops& core) {
  Suspects suspects;
  for (const std::string& op : core) {
    if (!NamesABug(op)) continue;
    const OpSpec& spec = *FindOpSpec(op);
    (spec.aliasing == Aliasing::kFresh ? suspects.computing : suspects.views)
        .insert(spec.functional_twin.empty() ? op : spec.functional_twin);
  }
  return suspects;
}

bool Includes(const Ops& whole, const Ops& part) {
  return !part.empty() && std::includes(whole.begin(), whole.end(), part.begin(), part.end());
}

bool Overlap(const Ops& a, const Ops& b) {
  return std::any_of(a.begin(), a.end(), [&](const std::string& op) { return b.contains(op); });
}

// PyTorch's eager mode traces control flow, with the code that its compilers use.
bool IsTraced(const Program& program, const Symptom& symptom) {
  return symptom.stage != "eager" ||
         AnalyseFeatures(program).families.contains(Family::kControlFlow);
}

bool IsWrongNumber(const Symptom& symptom) {
  return symptom.kind >= DivergenceKind::kValue && symptom.kind <= DivergenceKind::kGradient;
}

auto MannerOf(const Symptom& symptom) {
  // A wrong write shows in the storage, or in an output that reads it.
  const DivergenceKind kind =
      symptom.kind == DivergenceKind::kMutation ? DivergenceKind::kValue : symptom.kind;
  return std::tuple(symptom.compiler, symptom.stage, kind, symptom.in_backward);
}

// The text of the innermost exception that a message quotes, normalised.
std::string InnermostError(absl::string_view message) {
  size_t start = 0;
  for (const absl::string_view mark : {"Error: ", "Error('", "Error(\""}) {
    const size_t found = message.rfind(mark);
    if (found != absl::string_view::npos) start = std::max(start, found + mark.size());
  }
  if (start == 0) return "";
  return NormaliseError(message.substr(start)).substr(0, kErrorLengthCompared);
}

}  // namespace

Likeness LikenessOf(const Signature& a, const Signature& b) {
  if (a == b) return Likeness::kClose;
  const Ops core = CoreOps(a);
  if (MannerOf(a.symptom) != MannerOf(b.symptom) || core != CoreOps(b)) return Likeness::kNone;
  const bool same_error = a.symptom.error == b.symptom.error;
  if (std::any_of(core.begin(), core.end(), NamesABug)) {
    return same_error ? Likeness::kClose : Likeness::kLoose;
  }
  const bool says_the_same = !core.empty() || (!a.features.empty() && a.features == b.features);
  return same_error && says_the_same ? Likeness::kLoose : Likeness::kNone;
}

bool MayFollowFrom(const Program& later, const Symptom& later_symptom, const Program& earlier,
                   const Symptom& earlier_symptom) {
  const auto is_silent = [](const Symptom& symptom) {
    return symptom.kind > DivergenceKind::kError;
  };
  if (later_symptom.compiler != earlier_symptom.compiler ||
      (is_silent(later_symptom) && !is_silent(earlier_symptom))) {
    return false;
  }
  const bool same_stage = later_symptom.stage == earlier_symptom.stage;
  const bool wrong_numbers = IsWrongNumber(later_symptom) && IsWrongNumber(earlier_symptom);
  if (!same_stage && !(wrong_numbers && IsTraced(earlier, earlier_symptom))) return false;
  if (HasHoles(earlier)) return HasHoles(later);

  const Signature own = SignatureOf(later, later_symptom);
  const Signature blamed = SignatureOf(earlier, earlier_symptom);
  const Suspects own_suspects = SuspectsIn(CoreOps(own));
  const Suspects suspects = SuspectsIn(CoreOps(blamed));
  if (!suspects.computing.empty()) return Includes(own_suspects.computing, suspects.computing);
  if (!own_suspects.computing.empty()) return false;
  if (!suspects.views.empty()) return Overlap(own_suspects.views, suspects.views);
  // Regions or aliasing alone are blamed. Under `grad`, a wrong gradient is a wrong value.
  if (!same_stage || !(wrong_numbers || later_symptom == earlier_symptom)) return false;
  if (!CoreOps(blamed).empty()) return Includes(CoreOps(own), CoreOps(blamed));
  return CoreOps(own).empty() && Includes(own.features, blamed.features);
}

bool CoversCore(const Signature& whole, const Signature& part) {
  const Ops core = CoreOps(part);
  return Covers(whole, core.empty() ? part : Signature{part.symptom, core, part.features});
}

bool RaisesTheErrorOf(const Signature& hit, const std::string& message, const Finding& finding) {
  const Symptom& symptom = finding.signature.symptom;
  if (hit.symptom.kind != DivergenceKind::kError || symptom.kind != DivergenceKind::kError ||
      hit.symptom.compiler != symptom.compiler) {
    return false;
  }
  const std::string error = InnermostError(message);
  if (error.size() < kMinErrorLength || error != InnermostError(finding.message)) return false;
  return hit.symptom.stage == symptom.stage || Overlap(CoreOps(finding.signature), hit.ops);
}

}  // namespace lockstep
