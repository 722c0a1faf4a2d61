#include "compiled/torch/script.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "absl/strings/str_replace.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/settings.h"
#include "program/data.h"
#include "program/run_settings.h"
#include "program/status.h"

namespace lockstep {
namespace {

using python::Code;
using Strings = std::vector<std::string>;

constexpr char kAuto[] = "torch.export.Dim.AUTO";
constexpr char kImportAny[] = "from typing import Any";
// The reference takes products to be summed in float32 at least.
constexpr std::array kFullPrecision = {
    "torch.backends.cudnn.allow_tf32 = False",
    "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False",
    "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False"};

// What export must keep symbolic in one input: whatever the calls vary or the program marks.
std::string DynamicShape(const Program& program, size_t index) {
  const Input& input = program.inputs[index];
  const Binding& first = program.calls[0].bindings[index];
  const auto varies = [&](const auto& differs) {
    return std::any_of(program.calls.begin(), program.calls.end(),
                       [&](const Call& call) { return differs(call.bindings[index]); });
  };
  if (input.kind == Input::Kind::kInt) {
    return varies([&](const Binding& other) { return other.scalar != first.scalar; }) ? kAuto
                                                                                      : "None";
  }
  Strings dims;
  for (int64_t dim = 0; dim < std::ssize(first.sizes); ++dim) {
    if (program.options.shapes == CompileOptions::Shapes::kDynamic ||
        std::count(input.dynamic_dims.begin(), input.dynamic_dims.end(), dim) > 0 ||
        varies([&](const Binding& other) {
          return dim < std::ssize(other.sizes) && other.sizes[dim] != first.sizes[dim];
        })) {
      dims.push_back(absl::StrCat(dim, ": ", kAuto));
    }
  }
  return dims.empty() ? "None" : absl::StrCat("{", python::Commas(dims), "}");
}

// Empty if everything is static.
std::string DynamicShapesArgument(const Program& program) {
  Strings arguments;
  Strings list;
  bool any_dynamic = false;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    if (input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer) continue;
    const std::string shape = DynamicShape(program, i);
    any_dynamic = any_dynamic || shape != "None";
    (input.list.empty() ? arguments : list).push_back(shape);
    const bool list_goes_on =
        i + 1 < program.inputs.size() && program.inputs[i + 1].list == input.list;
    if (!list.empty() && !list_goes_on) arguments.push_back(python::List(std::exchange(list, {})));
  }
  return any_dynamic ? ", dynamic_shapes=" + python::Tuple(arguments) : "";
}

std::string StoragesFunction(const Program& program) {
  Strings inputs;
  while (inputs.size() < program.inputs.size()) {
    inputs.push_back(absl::StrCat("inputs[", inputs.size(), "]"));
  }
  Code code;
  code.Open("def storages(call, inputs)");
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    Strings tensors;
    for (size_t i = 0; i < call.storages.size(); ++i) {
      const std::string tensor = TensorInStorage(call, i, inputs);
      tensors.push_back(tensor.empty() ? "torch.empty(0)" : tensor);
    }
    code.Open("if call == ", index);
    code.Line("return ", python::List(tensors));
    code.Close();
  }
  return code.text();
}

bool WarmsCaches(const Program& program, const Stage& stage) {
  return stage.uses.contains("inductor") && SettingOf(program, kWarmCache) != 0;
}

}  // namespace

absl::StatusOr<PythonScript> StageScript(const Program& program, const Stage& stage,
                                         const std::string& device) {
  const PythonStyle style{.device = device == "gpu" || device == "sim" ? "cuda"
                                    : device == "cpu"                  ? ""
                                                                       : device,
                          .as_module = stage.needs_module,
                          .with_options = stage.takes_options};
  ASSIGN_OR_RETURN(PythonScript script, PrintPython(program, style));
  script.imports.insert(stage.imports.begin(), stage.imports.end());
  if (style.device.starts_with("cuda")) {
    script.settings.insert(script.settings.end(), kFullPrecision.begin(), kFullPrecision.end());
  }
  for (const std::string& helper : stage.helpers) {
    if (std::count(stage.prologue.begin(), stage.prologue.end(), helper) == 0) {
      script.blocks.push_back(helper);
    }
  }
  script.blocks.insert(script.blocks.begin(), stage.prologue.begin(), stage.prologue.end());
  if (!stage.helpers.empty() || stage.prologue.size() > 1) script.imports.insert(kImportAny);
  for (const Arg& entry : program.options.config) {
    if (entry.keyword != "inductor.cpp.vec_isa_ok" || stage.uses.contains("eager")) continue;
    AddHelper("load_sleef", script);
    script.blocks.emplace_back("load_sleef()\n");
  }
  if (stage.uses.contains("inductor") && style.device.starts_with("cuda") &&
      PinsAutotuner(program)) {
    AddHelper("pin_autotuner", script);
    script.blocks.push_back(AutotunerPin(program));
  }
  if (WarmsCaches(program, stage)) AddHelper("compile_in_another_process", script);
  return script;
}

void AddHelper(const std::string& name, PythonScript& script) {
  const absl::string_view file = PythonPackageFile("script_helpers.py");
  const size_t start = file.find(absl::StrCat("\ndef ", name, "("));
  assert(start != absl::string_view::npos);
  const size_t end = std::min(file.find("\n\n\n", start), file.size() - 1);
  script.blocks.emplace_back(file.substr(start + 1, end - start));
  if (script.blocks.back().find("Any") != std::string::npos) script.imports.insert(kImportAny);
}

void PrintBuild(const Program& program, const Stage& stage, Code& code) {
  const std::string shapes = DynamicShapesArgument(program);
  for (const std::string& line : stage.build) {
    code.Line(absl::StrReplaceAll(line, {{"$SHAPES", shapes}}));
  }
  if (stage.uses.contains("compile") && program.options.no_grad &&
      SettingOf(program, kInferenceMode) != 0) {
    code.Line("compiled = torch.inference_mode()(compiled)");
  }
  if (WarmsCaches(program, stage)) code.Line("compile_in_another_process(compiled, calls())");
}

void PrintBackward(const Stage& stage, const std::string& pattern, Code& code) {
  if (!stage.backward_context.empty()) code.Open("with ", stage.backward_context);
  code.Line("backward(outputs, ", pattern, ")");
  if (!stage.backward_context.empty()) code.Close();
}

std::string CotangentList(const Call& call, size_t length) {
  Strings entries;
  for (const double entry : CotangentPattern(call)) {
    if (entries.size() < length) entries.push_back(python::FloatLiteral(entry));
  }
  return python::List(entries);
}

std::string TensorInStorage(const Call& call, size_t index, const Strings& inputs) {
  const std::string& name = call.storages[index].name;
  for (size_t i = 0; i < call.bindings.size(); ++i) {
    const Binding& binding = call.bindings[i];
    if (binding.storage == name) return inputs[i] + (binding.offsets.empty() ? "" : ".values()");
    if (binding.offsets == name) return inputs[i] + ".offsets()";
    if (binding.lengths == name) return inputs[i] + ".lengths()";
  }
  return "";
}

absl::StatusOr<std::string> WorkerScript(const Program& program, const Stage& stage,
                                         const std::string& device) {
  ASSIGN_OR_RETURN(PythonScript script, StageScript(program, stage, device));
  Code code;
  code.Line("CALL_COUNT = ", program.calls.size());
  code.Open("def inputs(args)");
  code.Line("return ", python::List(script.inputs));
  code.Close();
  code.Open("def build()");
  PrintBuild(program, stage, code);
  code.Line("return compiled");
  code.Close();
  if (!stage.forward_only) {
    AddHelper("backward", script);
    Strings patterns;
    for (const Call& call : program.calls) patterns.push_back(CotangentList(call));
    code.Open("def run_backward(call, outputs)");
    // An output that is an input requires a gradient even while gradients are disabled.
    if (program.options.no_grad) code.Line("return");
    PrintBackward(stage, python::List(patterns) + "[call]", code);
  }
  script.blocks.push_back(code.text());
  script.blocks.push_back(StoragesFunction(program));
  return script.Text();
}

}  // namespace lockstep
