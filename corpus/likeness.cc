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

// Beside another op, a view most likely just gives it the shape or strides that it trips over.
Ops SuspectOps(const Ops& core) {
  Ops views;
  Ops others;
  for (const std::string& op : core) {
    if (!NamesABug(op)) continue;
    const OpSpec& spec = *FindOpSpec(op);
    (spec.aliasing == Aliasing::kFresh ? others : views)
        .insert(spec.functional_twin.empty() ? op : spec.functional_twin);
  }
  return others.empty() ? views : others;
}

bool Includes(const Ops& whole, const Ops& part) {
  return !part.empty() && std::includes(whole.begin(), whole.end(), part.begin(), part.end());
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
  const bool says_something = !core.empty() || !a.features.empty();
  return same_error && says_something && a.features == b.features ? Likeness::kLoose
                                                                  : Likeness::kNone;
}

bool MayFollowFrom(const Program& later, const Symptom& later_symptom, const Program& earlier,
                   const Symptom& earlier_symptom) {
  const auto is_silent = [](const Symptom& symptom) {
    return symptom.kind > DivergenceKind::kError;
  };
  if (later_symptom.compiler != earlier_symptom.compiler ||
      later_symptom.stage != earlier_symptom.stage ||
      (is_silent(later_symptom) && !is_silent(earlier_symptom))) {
    return false;
  }
  if (HasHoles(earlier)) return HasHoles(later);
  const Ops own = CoreOps(SignatureOf(later, later_symptom));
  const Ops blamed = CoreOps(SignatureOf(earlier, earlier_symptom));
  if (!SuspectOps(blamed).empty()) return Includes(SuspectOps(own), SuspectOps(blamed));
  // Regions alone are blamed. Under `grad`, their wrong gradient is a wrong value.
  const bool has_own_suspect = std::any_of(own.begin(), own.end(), [](const std::string& op) {
    return NamesABug(op) && FindOpSpec(op)->aliasing == Aliasing::kFresh;
  });
  return !has_own_suspect && own != blamed && Includes(own, blamed) &&
         IsWrongNumber(later_symptom) && IsWrongNumber(earlier_symptom);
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
  const Ops core = CoreOps(finding.signature);
  return hit.symptom.stage == symptom.stage ||
         std::any_of(core.begin(), core.end(),
                     [&](const auto& op) { return hit.ops.contains(op); });
}

}  // namespace lockstep
