// Removes runs of the body's ops, by halves down to single ones. What a run produced for later ops
// becomes an input holding the same values, and what only the run consumed becomes an output, so
// that the rest of the program does exactly what it did.

#include <algorithm>
#include <set>

#include "corpus/shrink/layout.h"
#include "corpus/shrink/reducer.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

using Names = std::set<std::string>;

// How the values of the removed ops come back.
enum class Leaves : uint8_t { kWithGradients, kWithoutGradients };

Names UsesOf(const std::vector<Op>& ops, size_t begin, size_t end) {
  Names used;
  for (size_t i = begin; i < end; ++i) {
    for (std::string& name : Uses(ops[i])) used.insert(std::move(name));
  }
  return used;
}

// The values that may depend on an input which requires a gradient.
Names Differentiable(const Program& program, const Call& call, size_t end) {
  Names names;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (call.bindings[i].requires_grad) names.insert(program.inputs[i].name);
  }
  for (size_t i = 0; i < end; ++i) {
    const Op& op = program.body.ops[i];
    const std::vector<std::string> used = Uses(op);
    if (std::none_of(used.begin(), used.end(),
                     [&](const auto& name) { return names.contains(name); })) {
      continue;
    }
    names.insert(op.results.begin(), op.results.end());
    if (op.results.empty()) names.insert(used.front());
  }
  return names;
}

// Equal offsets are made one object, since ops on two jagged values need that.
std::string OffsetsStorage(Call& call, const std::vector<int64_t>& row_lengths) {
  Storage storage{.name = FreshStorageName(call), .dtype = DType::kInt64, .data = {.ints = {0}}};
  for (int64_t length : row_lengths) storage.data.ints.push_back(storage.data.ints.back() + length);
  storage.size = static_cast<int64_t>(storage.data.ints.size());
  for (const Binding& binding : call.bindings) {
    if (!binding.offsets.empty() &&
        call.storages[call.StorageIndex(binding.offsets)].data.ints == storage.data.ints) {
      return binding.offsets;
    }
  }
  call.storages.push_back(storage);
  return storage.name;
}

Input::Kind BindValue(const ObservedOutput& value, bool requires_grad, Call& call) {
  const ObservedTensor& tensor = value.tensor;
  if (value.kind == ObservedOutput::Kind::kScalar) {
    Arg& scalar = call.bindings.emplace_back().scalar;
    if (IsFloating(tensor.dtype)) {
      scalar = Arg::Float(tensor.reals[0]);
      return Input::Kind::kFloat;
    }
    const bool is_bool = tensor.dtype == DType::kBool;
    scalar = is_bool ? Arg::Bool(tensor.ints[0] != 0) : Arg::Int(tensor.ints[0]);
    return is_bool ? Input::Kind::kBool : Input::Kind::kInt;
  }
  const bool is_jagged = value.kind == ObservedOutput::Kind::kJagged;
  Binding binding{
      .sizes = tensor.sizes,
      .strides = tensor.strides.empty() ? ContiguousStrides(tensor.sizes) : tensor.strides,
      .requires_grad = requires_grad && IsFloating(tensor.dtype)};
  if (is_jagged) binding.offsets = OffsetsStorage(call, value.row_lengths);
  binding.storage = FreshStorageName(call);
  call.storages.push_back(StorageFor(binding, tensor));
  call.bindings.push_back(std::move(binding));
  return is_jagged ? Input::Kind::kJagged : Input::Kind::kTensor;
}

bool TurnIntoInputs(const Context& context, const std::vector<std::string>& names, size_t end,
                    Leaves leaves, Program& program) {
  if (names.empty()) return true;
  Program probe = context.program;
  probe.body.ops.resize(end);
  probe.body.outputs = names;
  probe.options.no_grad = true;
  RemoveDeadCode(probe);
  const std::optional<Observation> seen = context.evaluate(probe);
  if (!seen || seen->calls.size() != program.calls.size()) return false;

  const size_t first = program.inputs.size();
  for (const std::string& name : names) program.inputs.push_back({.name = name});
  for (size_t call = 0; call < program.calls.size(); ++call) {
    const Names differentiable = Differentiable(context.program, context.program.calls[call], end);
    const std::vector<ObservedOutput>& values = seen->calls[call].outputs;
    if (values.size() != names.size()) return false;
    for (size_t i = 0; i < names.size(); ++i) {
      if (values[i].kind == ObservedOutput::Kind::kNone ||
          values[i].tensor.dtype == DType::kComplex64) {
        return false;
      }
      const bool requires_grad =
          leaves == Leaves::kWithGradients && differentiable.contains(names[i]);
      program.inputs[first + i].kind = BindValue(values[i], requires_grad, program.calls[call]);
    }
  }
  return true;
}

bool Cut(const Context& context, size_t begin, size_t end, Leaves leaves, Program& program) {
  std::vector<Op>& ops = program.body.ops;
  std::vector<std::string>& outputs = program.body.outputs;
  const Names consumed = UsesOf(ops, begin, end);
  const Names needed_later = UsesOf(ops, end, ops.size());

  std::vector<std::string> new_inputs;
  for (size_t i = begin; i < end; ++i) {
    for (const std::string& result : ops[i].results) {
      std::erase(outputs, result);
      if (needed_later.contains(result)) new_inputs.push_back(result);
    }
  }
  for (size_t i = 0; i < begin; ++i) {
    for (const std::string& result : ops[i].results) {
      if (consumed.contains(result) && !needed_later.contains(result) &&
          std::find(outputs.begin(), outputs.end(), result) == outputs.end()) {
        outputs.push_back(result);
      }
    }
  }
  ops.erase(ops.begin() + static_cast<ptrdiff_t>(begin), ops.begin() + static_cast<ptrdiff_t>(end));
  // What is left may act only by writing to an input.
  if (outputs.empty()) {
    const std::vector<std::string> read = Captures(program.body);
    if (read.empty()) return false;
    outputs.push_back(read.front());
  }
  return TurnIntoInputs(context, new_inputs, end, leaves, program);
}

}  // namespace

std::vector<Attempt> CutOps(const Context& context) {
  std::vector<Attempt> attempts;
  const size_t count = context.program.body.ops.size();
  for (size_t run = (count + 1) / 2; run > 0; run = run == 1 ? 0 : (run + 1) / 2) {
    for (size_t end = count; end > 0; end -= std::min(end, run)) {
      Attempt& attempt = attempts.emplace_back();
      // A leaf that requires a gradient cannot be written to, hence the second way.
      for (Leaves leaves : {Leaves::kWithGradients, Leaves::kWithoutGradients}) {
        attempt.emplace_back(
            [context, begin = end - std::min(end, run), end, leaves](Program& program) {
              return Cut(context, begin, end, leaves, program);
            });
      }
    }
  }
  return attempts;
}

}  // namespace lockstep::shrink
