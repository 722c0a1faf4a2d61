#include "harness/judge/looseness.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "oracles/tensors.h"
#include "program/dtype_limits.h"
#include "program/edit.h"
#include "program/op_spec.h"
#include "program/traverse.h"
#include "reference/session.h"

namespace lockstep {
namespace {

constexpr double kFarShare = 0.01;
constexpr double kFarRoundings = 16;

constexpr std::array kOneElementAtATime = {"unary",   "binary",  "compare",
                                           "ternary", "convert", "foreach"};
constexpr std::array kOfOneLane = {"reduction", "softmax", "norm"};

// What the reference knows of some values, taken together.
struct Survey {
  bool is_exact = true;
  bool is_loose = false;
  bool is_only_unbounded = true;  // Of the loose elements.
  bool is_only_overflow = true;   // Likewise.
  bool sum_may_overflow = false;

  void Add(const Session& session, const std::string& name) {
    const ValueInfo info = session.Inspect(name);
    is_exact &= info.exact;
    if (info.kind != ValueInfo::Kind::kTensor && info.kind != ValueInfo::Kind::kJagged) return;
    const ObservedTensor tensor = session.Elements(name);
    const double largest = IsFloating(tensor.dtype) ? FormatOf(tensor.dtype).largest : INFINITY;
    double total = 0;
    for (const double real : tensor.reals) total += std::isfinite(real) ? std::abs(real) : 0;
    sum_may_overflow |= total > largest / 2;
    const double scale = ScaleOf(tensor);
    for (size_t i = 0; i < tensor.radii.size(); ++i) {
      if (tensor.radii[i] <= FarFrom(tensor, i, scale)) continue;
      is_loose = true;
      is_only_unbounded &= std::isinf(tensor.radii[i]);
      is_only_overflow &=
          std::isfinite(ValueAt(tensor, i)) && std::abs(ValueAt(tensor, i)) / 2 > largest;
    }
  }
};

bool IsIn(const auto& categories, const Op& op) {
  return std::ranges::count(categories, SpecOf(op).category) > 0;
}

// For an op whose result is loose.
bool MayBeRounding(const Op& op, const Survey& operands, const Survey& results) {
  if (IsIn(kOneElementAtATime, op)) {
    return !operands.is_loose && !operands.is_exact && !results.is_only_overflow;
  }
  if (SpecOf(op).category == "view" || SpecOf(op).category == "movement") return false;
  // No order of adding overflows, so only a formula's own steps can.
  return !IsIn(kOfOneLane, op) || op.name == "prod" || !operands.is_exact ||
         operands.sum_may_overflow || !results.is_only_unbounded;
}

}  // namespace

double FarFrom(const ObservedTensor& tensor, size_t i, double scale) {
  if (tensor.reals.empty()) return 0.5;
  const FloatFormat format = FormatOf(tensor.dtype);
  const double size = std::abs(tensor.reals[i]);
  const double share = std::max(kFarShare, std::ldexp(kFarRoundings, -format.precision));
  return share * std::max(size <= format.largest ? size : 0, scale) +
         std::ldexp(kFarRoundings, format.min_exponent);
}

std::set<std::string> LoosenedByRounding(const Program& program, const Call& call) {
  const std::set<std::string> everything(program.body.outputs.begin(), program.body.outputs.end());
  Session session(program.options.no_grad);
  absl::Status status;
  for (const CustomOp& custom_op : program.custom_ops) session.DefineCustomOp(custom_op);
  for (const Storage& storage : call.storages) status.Update(session.AddStorage(storage));
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    status.Update(session.Bind(program.inputs[i], call.bindings[i]));
  }
  if (!status.ok()) return everything;

  std::set<std::string> loosened;
  bool writes = false;
  for (const Op& op : program.body.ops) {
    const std::vector<std::string> used = Uses(op);
    Survey operands;
    for (const std::string& name : used) operands.Add(session, name);
    if (!session.Apply(op, /*keep_backward_valid=*/false).ok()) return everything;
    std::vector<std::string> changed = op.results;
    if (HasSideEffects(program, op)) {
      writes = true;
      changed.insert(changed.end(), used.begin(), used.end());
    }
    Survey results;
    for (const std::string& name : changed) results.Add(session, name);
    if (std::ranges::any_of(used,
                            [&](const std::string& name) { return loosened.contains(name); }) ||
        (results.is_loose && MayBeRounding(op, operands, results))) {
      loosened.insert(changed.begin(), changed.end());
    }
  }
  // A write reaches views that do not name it.
  return writes && !loosened.empty() ? everything : loosened;
}

}  // namespace lockstep
