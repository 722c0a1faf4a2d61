#include "compiled/cuda/frontend/specialise/dispatch.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "absl/strings/match.h"
#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/jagged/jagged.h"
#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/specialise/batchedness.h"
#include "program/op_spec.h"

namespace lockstep::cuda {
namespace {

constexpr absl::string_view kForeachPrefix = "_foreach_";

const Handler* FindHandler(const std::string& op) {
  static const auto kByName = [] {
    std::unordered_map<std::string, Handler> by_name;
    for (auto table : {ViewHandlers, WriteHandlers, ScalarHandlers, JaggedHandlers}) {
      for (const Handler& handler : table()) by_name.emplace(handler.op, handler);
    }
    return by_name;
  }();
  const auto found = kByName.find(op);
  return found == kByName.end() ? nullptr : &found->second;
}

Value FromLiteral(const Arg& arg) {
  if (!arg.is_list()) return Value(arg);
  Values items;
  for (const Arg& item : arg.items) items.push_back(FromLiteral(item));
  return Value(std::move(items));
}

bool HasJagged(const Values& values) {
  return std::any_of(values.begin(), values.end(), [](const Value& value) {
    return value.tensor ? value.tensor->rows != nullptr : HasJagged(value.items);
  });
}

Layout EagerLayout(const OpArgs& args, ResultLayout kind, const Shape& sizes) {
  if (kind == ResultLayout::kContiguous) return ContiguousLayout(sizes);
  if (kind == ResultLayout::kLikeInput) return PreservedLayout(InputView(args).layout);
  std::vector<Layout> operands;
  for (size_t i = 0; i < args.values().size(); ++i) {
    const Value& value = args.values()[i];
    if (value.tensor) operands.push_back(value.tensor->layout);
    if (value.is_number() && args.spec().params[i].type == ParamType::kOperand) {
      operands.emplace_back();  // PyTorch wraps it in a tensor of rank 0.
    }
  }
  return PointwiseLayout(sizes, operands);
}

Values Decompose(const OpArgs& args, const Decomposition& decomposition) {
  Values results;
  for (Expr result : decomposition.emit(args)) {
    results.emplace_back(
        args.memory().Fresh(result, EagerLayout(args, decomposition.layout, result.shape())));
  }
  return results;
}

Values ApplyToEach(const OpArgs& args) {
  const std::string op = args.spec().name.substr(kForeachPrefix.size());
  Values results;
  for (size_t i = 0; i < args.values()[0].items.size(); ++i) {
    Values arguments;
    for (const Value& value : args.values()) {
      arguments.push_back(i < value.items.size() ? value.items[i] : value);
    }
    for (Value& result : ApplyOp(args.memory(), op, std::move(arguments))) {
      results.push_back(std::move(result));
    }
  }
  return results;
}

Values ApplyInPlace(const OpArgs& args) {
  Memory& memory = args.memory();
  for (const Value& result : ApplyOp(memory, args.spec().functional_twin, args.values())) {
    const View target = InputView(args);
    Expr value = memory.Read(ViewOf(memory, result)).To(target.dtype());
    // PyTorch gives both sides of a comparison in place a gradient of zeros.
    if (args.spec().category == "compare") {
      value = WithPartials(value, {args.As("other", target.dtype())}, ZeroPartial);
    }
    memory.Write(target, value);
  }
  return {};
}

Values Route(const OpArgs& args) {
  const OpSpec& spec = args.spec();
  if (HasJagged(args.values()) && spec.category != "jagged") return ApplyToJagged(args);
  if (const Handler* handler = FindHandler(spec.name)) return handler->apply(args);
  if (absl::StartsWith(spec.name, kForeachPrefix)) return ApplyToEach(args);
  if (!spec.functional_twin.empty()) return ApplyInPlace(args);
  if (const Decomposition* decomposition = FindDecomposition(spec.name)) {
    return Decompose(args, *decomposition);
  }
  args.trace().Reject(absl::UnimplementedError("no decomposition"));
  return {};
}

}  // namespace

bool CanApply(const OpSpec& spec) {
  if (FindHandler(spec.name) != nullptr || FindDecomposition(spec.name) != nullptr) return true;
  const OpSpec* simpler = FindOpSpec(absl::StartsWith(spec.name, kForeachPrefix)
                                         ? spec.name.substr(kForeachPrefix.size())
                                         : spec.functional_twin);
  return simpler != nullptr && CanApply(*simpler);
}

View InputView(const OpArgs& args) { return ViewOf(args.memory(), args.values().front()); }

Values ApplyOp(Memory& memory, const std::string& op, Values arguments) {
  Trace& trace = memory.trace();
  const OpSpec* spec = FindOpSpec(PlantInOp(trace, op, arguments));
  if (spec == nullptr) trace.Reject(Invalid("unknown op ", op));
  if (!trace.ok()) return {};
  for (size_t i = arguments.size(); i < spec->params.size(); ++i) {
    arguments.push_back(FromLiteral(spec->params[i].default_value.value_or(Arg::None())));
  }
  arguments.resize(spec->params.size());
  const int older_storages = memory.storage_count();
  Values results = Route(OpArgs(memory, *spec, arguments));
  if (!absl::StartsWith(spec->name, kForeachPrefix)) {
    InheritBatchedness(memory, arguments, results, older_storages);
  }
  return results;
}

}  // namespace lockstep::cuda
