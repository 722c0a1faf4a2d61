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

bool IsOfCategory(const std::string& op, absl::string_view category) {
  const OpSpec* spec = FindOpSpec(op);
  return spec != nullptr && spec->category == category;
}

// A factory, a size or a jagged constructor makes what an input could have been.
bool IsIncidental(const std::string& op) {
  return shrink::IsPlainOp(op) || IsOfCategory(op, "factory") || op == "size" || op == "numel" ||
         op == "nested_tensor_from_jagged";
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
    // Stored results may name an op that this catalogue lacks.
    const OpSpec* spec = FindOpSpec(op);
    const bool is_view = spec != nullptr && spec->aliasing != Aliasing::kFresh;
    const bool has_twin = spec != nullptr && !spec->functional_twin.empty();
    (is_view ? suspects.views : suspects.computing).insert(has_twin ? spec->functional_twin : op);
  }
  return suspects;
}

bool Includes(const Ops& whole, const Ops& part) {
  return !part.empty() && std::includes(whole.begin(), whole.end(), part.begin(), part.end());
}

bool Overlap(const Ops& a, const Ops& b) {
  return std::any_of(a.begin(), a.end(), [&](const std::string& op) { return b.contains(op); });
}

bool IsControlFlow(const std::string& op) { return IsOfCategory(op, "control"); }

// PyTorch's eager mode traces control flow, with the code that its compilers use.
bool IsTraced(const Signature& signature) {
  return signature.symptom.stage != "eager" ||
         std::any_of(signature.ops.begin(), signature.ops.end(), IsControlFlow);
}

// A silent failure is worth more than an error, so it never counts on one.
bool MayCountOn(const Symptom& later, const Symptom& earlier) {
  const auto is_silent = [](const Symptom& symptom) {
    return symptom.kind > DivergenceKind::kError;
  };
  return later.compiler == earlier.compiler && (is_silent(earlier) || !is_silent(later));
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
  // Control flow that goes wrong inside PyTorch trips whichever check its shapes reach first.
  if (std::any_of(core.begin(), core.end(), IsControlFlow)) return Likeness::kLoose;
  const bool says_the_same = !core.empty() || (!a.features.empty() && a.features == b.features);
  return same_error && says_the_same ? Likeness::kLoose : Likeness::kNone;
}

bool MayFollowFrom(const Signature& later, const Signature& earlier) {
  const bool same_stage = later.symptom.stage == earlier.symptom.stage;
  const bool wrong_numbers = IsWrongNumber(later.symptom) && IsWrongNumber(earlier.symptom);
  if (!MayCountOn(later.symptom, earlier.symptom) ||
      !(same_stage || (wrong_numbers && IsTraced(earlier)))) {
    return false;
  }
  const Ops own = CoreOps(later);
  const Ops blamed = CoreOps(earlier);
  const Suspects own_suspects = SuspectsIn(own);
  const Suspects suspects = SuspectsIn(blamed);
  if (!suspects.computing.empty()) return Includes(own_suspects.computing, suspects.computing);
  const bool same_symptom = later.symptom == earlier.symptom;
  // An op's own bug would have shrunk out of a loop. A transform, though, has a rule for each op.
  if (same_symptom && std::all_of(blamed.begin(), blamed.end(), IsControlFlow) &&
      Includes(own, blamed)) {
    return true;
  }
  // A transform that gives wrong values on plain ops does not work in that stage at all.
  if (same_stage && earlier.symptom.kind == DivergenceKind::kValue && blamed.size() == 1 &&
      IsOfCategory(*blamed.begin(), "transform") && Includes(own, blamed)) {
    return true;
  }
  if (!own_suspects.computing.empty()) return false;
  if (!suspects.views.empty()) return Overlap(own_suspects.views, suspects.views);
  // Regions or aliasing alone are blamed. Under `grad`, a wrong gradient is a wrong value.
  if (!same_stage || !(wrong_numbers || same_symptom)) return false;
  return blamed.empty() ? own.empty() && Includes(later.features, earlier.features)
                        : Includes(own, blamed);
}

bool MayFollowFrom(const Program& later, const Symptom& later_symptom, const Program& earlier,
                   const Symptom& earlier_symptom) {
  if (HasHoles(earlier)) {
    return HasHoles(later) && later_symptom.stage == earlier_symptom.stage &&
           MayCountOn(later_symptom, earlier_symptom);
  }
  return MayFollowFrom(SignatureOf(later, later_symptom), SignatureOf(earlier, earlier_symptom));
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

bool AliasesLike(const Symptom& symptom, const std::string& message, const Finding& finding) {
  const auto without_call = [](absl::string_view text) {
    return NormaliseError(text.substr(std::min(text.find("output"), text.size())));
  };
  return symptom.kind == DivergenceKind::kAlias && symptom == finding.signature.symptom &&
         without_call(message) == without_call(finding.message);
}

}  // namespace lockstep
