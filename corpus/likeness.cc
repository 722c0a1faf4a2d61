#include "corpus/likeness.h"

#include <algorithm>
#include <tuple>

#include "corpus/shrink/complexity.h"
#include "corpus/signature.h"
#include "program/op_spec.h"

namespace lockstep {
namespace {

using Ops = std::set<std::string>;

// Shorter texts, such as a bare KeyError's, are too common to tell a bug by.
constexpr size_t kMinErrorLength = 24;
// What follows tends to be detail and advice.
constexpr size_t kErrorLengthCompared = 60;

Ops CoreOps(const Signature& signature) {
  Ops core = signature.ops;
  std::erase_if(core, shrink::IsPlainOp);
  return core;
}

// A region or a custom op says where a bug is, but not which.
bool NamesABug(const std::string& op) {
  const OpSpec* spec = FindOpSpec(op);
  return spec == nullptr || (spec->regions == 0 && spec->category != "custom" && op != "opaque");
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
