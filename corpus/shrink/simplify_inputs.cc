// Makes inputs plain, dense tensors with nothing attached, and drops compile options.

#include "corpus/shrink/layout.h"
#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"

namespace lockstep::shrink {
namespace {

using InputEdit = void (*)(Program&, size_t input);

void DropHooks(Program& program, size_t input) { program.inputs[input].hooks.clear(); }

void DropLastHook(Program& program, size_t input) {
  if (!program.inputs[input].hooks.empty()) program.inputs[input].hooks.pop_back();
}

void DropGradient(Program& program, size_t input) {
  DropHooks(program, input);
  for (Call& call : program.calls) call.bindings[input].requires_grad = false;
}

void MakeOrdinary(Program& program, size_t index) {
  Input& input = program.inputs[index];
  input.list.clear();
  input.dynamic_dims.clear();
  if (input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer) {
    input.kind = Input::Kind::kTensor;
  }
}

void MakeDense(Program& program, size_t input) {
  if (program.inputs[input].kind != Input::Kind::kJagged) return;
  program.inputs[input].kind = Input::Kind::kTensor;
  for (Call& call : program.calls) call.bindings[input].offsets = call.bindings[input].lengths = "";
}

void DropHoles(Program& program, size_t input) {
  for (Call& call : program.calls) call.bindings[input].lengths.clear();
}

template <bool kKeepOrder>
void Compact(Program& program, size_t input) {
  if (!program.inputs[input].has_storage()) return;
  for (Call& call : program.calls) {
    Binding& binding = call.bindings[input];
    Relocate(call, binding,
             kKeepOrder ? DenseStrides(binding.sizes, binding.strides)
                        : ContiguousStrides(binding.sizes));
  }
}

void InlineScalar(Program& program, size_t input) {
  if (program.inputs[input].has_storage()) return;
  const Arg value = program.calls.back().bindings[input].scalar;
  // Names are unique in the program once the search has normalised them.
  ForEachArg(program, [&](Op&, Arg& arg) {
    if (!arg.is_ref() || arg.text != program.inputs[input].name) return;
    const std::string keyword = arg.keyword;
    arg = value;
    arg.keyword = keyword;
  });
}

constexpr InputEdit kInputEdits[] = {DropGradient, DropHooks,      DropLastHook,
                                     MakeOrdinary, MakeDense,      DropHoles,
                                     InlineScalar, Compact<false>, Compact<true>};

void AddOptionAttempts(const CompileOptions& options, std::vector<Attempt>& attempts) {
  const auto add = [&attempts](const std::function<void(CompileOptions&)>& change) {
    attempts.push_back({[change](Program& program) {
      change(program.options);
      return true;
    }});
  };
  add([](CompileOptions& all) { all = {}; });
  add([](CompileOptions& all) { all.allow_graph_breaks = false; });
  add([](CompileOptions& all) { all.no_grad = false; });
  add([](CompileOptions& all) { all.shapes = CompileOptions::Shapes::kAutomatic; });
  // By halves: a program may name a score of passes.
  const size_t count = options.config.size();
  for (size_t run = count; run > 0; run /= 2) {
    for (size_t end = count; end >= run; end -= run) {
      add([=](CompileOptions& all) {
        const auto last = all.config.begin() + static_cast<ptrdiff_t>(end);
        all.config.erase(last - static_cast<ptrdiff_t>(run), last);
      });
    }
  }
}

}  // namespace

std::vector<Attempt> SimplifyInputs(const Context& context) {
  std::vector<Attempt> attempts;
  AddOptionAttempts(context.program.options, attempts);
  const size_t count = context.program.inputs.size();
  for (const InputEdit edit : kInputEdits) {
    attempts.push_back({[edit, count](Program& program) {
      for (size_t input = 0; input < count; ++input) edit(program, input);
      return true;
    }});
    for (size_t input = 0; input < count; ++input) {
      attempts.push_back({[edit, input](Program& program) {
        edit(program, input);
        return true;
      }});
    }
  }
  return attempts;
}

}  // namespace lockstep::shrink
