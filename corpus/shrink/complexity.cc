#include "corpus/shrink/complexity.h"

#include <algorithm>
#include <cmath>

#include "program/op_spec.h"
#include "program/shape.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

constexpr int64_t kElementsOfEmpty = 16;

int64_t Oddness(DType dtype) {
  if (dtype == DType::kFloat32) return 0;
  return dtype == DType::kInt64 ? 1 : 2;
}

int64_t Magnitude(double value) {
  constexpr double kLargest = 1e12;
  const double size = std::abs(value) < kLargest ? std::abs(value) : kLargest;
  return static_cast<int64_t>(size) + (value < 0) + (value == std::trunc(value) ? 0 : 3);
}

void AddArg(const Arg& arg, Complexity& total) {
  total.args += 1 + Magnitude(static_cast<double>(arg.integer)) + Magnitude(arg.real);
  if (arg.is_ref()) total.args += 4;
  if (arg.kind == Arg::Kind::kDType) total.layouts += Oddness(arg.dtype);
  for (const Arg& item : arg.items) AddArg(item, total);
}

void AddOp(const Op& op, Complexity& total) {
  ++total.ops;
  total.unusual_ops += !IsPlainOp(op.name);
  total.region_ops += !op.regions.empty() || op.name == "call";
  total.structure += static_cast<int64_t>(op.results.size()) + (op.name != "clone");
  for (const Region& region : op.regions)
    total.structure += static_cast<int64_t>(region.params.size());
  const OpSpec& spec = SpecOf(op);
  if (spec.mutates_first_arg) total.structure += 2;  // More than its twin's result.
  for (size_t i = 0; i < op.args.size(); ++i) {
    if (spec.params[i].default_value != op.args[i]) AddArg(op.args[i], total);
  }
}

// From all ones, over whole and rounded numbers, to arbitrary ones.
int64_t Oddness(const Data& data) {
  if (!data.is_literal()) return 4;
  if (data.reals == std::vector<double>{1} || data.ints == std::vector<int64_t>{1}) return 0;
  const auto all = [&](double step) {
    return std::all_of(data.reals.begin(), data.reals.end(), [step](double value) {
      return !std::isfinite(value) || value == std::round(value / step) * step;
    });
  };
  if (all(1)) return 1;
  return all(0.125) ? 2 : 3;
}

void AddCall(const Call& call, Complexity& total) {
  total.data += Oddness(call.cotangent);
  for (const Storage& storage : call.storages) {
    total.elements += storage.size;
    total.layouts += Oddness(storage.dtype);
    total.data += Oddness(storage.data);
  }
  for (size_t i = 0; i < call.bindings.size(); ++i) {
    const Binding& binding = call.bindings[i];
    AddArg(binding.scalar, total);
    if (binding.storage.empty()) continue;
    // An empty tensor would make a reader suspect an edge case.
    const int64_t count = ElementCount(binding.sizes);
    total.elements += count == 0 ? kElementsOfEmpty : count;
    total.layouts += static_cast<int64_t>(binding.sizes.size()) + (binding.offset != 0) +
                     (binding.strides != ContiguousStrides(binding.sizes));
    total.structure += binding.requires_grad + !binding.lengths.empty();
    total.structure +=
        std::any_of(call.bindings.begin(), call.bindings.begin() + static_cast<ptrdiff_t>(i),
                    [&](const Binding& other) { return other.storage == binding.storage; });
  }
}

}  // namespace

bool IsPlainOp(const std::string& name) {
  const OpSpec* spec = FindOpSpec(name);
  return spec != nullptr && std::count(spec->tags.begin(), spec->tags.end(), "plain") > 0;
}

Complexity ComplexityOf(const Program& program) {
  Complexity total{.calls = static_cast<int64_t>(program.calls.size())};
  ForEachOp(program, [&total](const Op& op) { AddOp(op, total); });
  for (const Region* region : TopRegions(program)) {
    total.structure += static_cast<int64_t>(1 + region->params.size() + region->outputs.size());
  }
  for (const Input& input : program.inputs) {
    total.structure += 1 + (input.kind != Input::Kind::kTensor) + !input.list.empty() +
                       static_cast<int64_t>(input.dynamic_dims.size());
  }
  for (const Call& call : program.calls) AddCall(call, total);
  const CompileOptions& options = program.options;
  total.structure += options.allow_graph_breaks + options.no_grad +
                     (options.shapes != CompileOptions::Shapes::kAutomatic) +
                     static_cast<int64_t>(options.config.size());
  return total;
}

int64_t LargestTensor(const Program& program) {
  int64_t largest = 0;
  for (const Call& call : program.calls) {
    for (const Storage& storage : call.storages) largest = std::max(largest, storage.size);
    for (const Binding& binding : call.bindings)
      largest = std::max(largest, ElementCount(binding.sizes));
  }
  return largest;
}

}  // namespace lockstep::shrink
