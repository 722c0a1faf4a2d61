#include "program/python/printer.h"

#include <algorithm>
#include <array>

#include "program/op_spec.h"
#include "program/python/allowed.h"
#include "program/python/context.h"
#include "program/run_settings.h"
#include "program/status.h"
#include "program/traverse.h"

namespace lockstep {
namespace python {
namespace {

// After this many variants of one function Dynamo runs it eagerly.
constexpr size_t kDefaultRecompileLimit = 8;

absl::Status CheckOpaqueCall(const Op& op) {
  RETURN_IF_ERROR(CheckOpaqueOp(ArgNamed(op, "name").text));
  for (const Arg& arg : ArgNamed(op, "args").items) {
    if (!arg.keyword.empty() && !IsPlainIdentifier(arg.keyword)) {
      return Invalid(StringLiteral(arg.keyword), " cannot be a keyword of an opaque op");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAllowed(const Program& program) {
  absl::Status status;
  ForEachOp(program, [&](const Op& op) {
    if (op.name != "opaque" || !status.ok()) return;
    status = CheckOpaqueCall(op);
    if (op.line > 0) status = WithContext(status, absl::StrCat("line ", op.line));
  });
  for (const Arg& entry : program.options.config) status.Update(CheckConfigEntry(entry));
  return status;
}

void PrintSettings(Context& context) {
  const CompileOptions& options = context.program.options;
  PythonScript& script = context.script;
  std::vector<Arg> config = options.config;
  std::erase_if(config, [](const Arg& entry) {
    return IsAutotunerChoice(entry) || entry.keyword.starts_with("run.");
  });
  if (context.program.calls.size() > kDefaultRecompileLimit) {
    config.push_back(Arg::Int(std::ssize(context.program.calls)));
    config.back().keyword = "dynamo.cache_size_limit";
  }
  std::map<std::string, std::vector<std::string>> passes;
  for (const Arg& entry : config) {
    const size_t dot = entry.keyword.find('.');
    const std::string module = absl::StrCat("torch._", entry.keyword.substr(0, dot), ".config");
    script.imports.insert("import " + module);
    const std::string path = module + entry.keyword.substr(dot);
    if (std::ranges::count(OptionalPasses(), entry.keyword, &Arg::keyword) == 0) {
      script.settings.push_back(absl::StrCat(path, " = ", Expression(context, entry)));
    } else if (const size_t last = path.rfind('.'); entry.integer != 0) {
      passes[path.substr(0, last)].push_back(StringLiteral(path.substr(last + 1)) + ": {}");
    }
  }
  for (const auto& [path, items] : passes) {
    script.settings.push_back(absl::StrCat(path, " = {", Commas(items), "}"));
  }
  if (const int64_t threads = SettingOf(context.program, kThreads); threads > 0) {
    script.settings.push_back(absl::StrCat("torch.set_num_threads(", threads, ")"));
  }
  if (options.no_grad) script.settings.emplace_back("torch.set_grad_enabled(False)");
  if (!context.style.with_options) return;

  std::vector<std::string> entries;
  if (!options.allow_graph_breaks) entries.emplace_back("\"fullgraph\": True");
  if (options.shapes != CompileOptions::Shapes::kAutomatic) {
    const bool is_dynamic = options.shapes == CompileOptions::Shapes::kDynamic;
    entries.push_back(absl::StrCat("\"dynamic\": ", is_dynamic ? "True" : "False"));
  }
  script.settings.push_back(absl::StrCat("OPTIONS = {", Commas(entries), "}"));
}

struct Parameter {
  std::string name;
  std::vector<std::string> items;  // If it is a list.
};

// The parameters of `f`. Also notes where each input is found.
std::vector<Parameter> Parameters(Context& context) {
  const std::vector<Input>& inputs = context.program.inputs;
  std::vector<Parameter> parameters;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = context.names.Of(inputs[i].name);
    std::string place;
    if (IsState(inputs[i])) {
      place = "f." + name;
    } else if (inputs[i].list.empty()) {
      place = absl::StrCat("args[", parameters.size(), "]");
      parameters.push_back({name});
    } else {
      if (i == 0 || inputs[i - 1].list != inputs[i].list) {
        parameters.push_back({context.names.Fresh(inputs[i].list)});
      }
      place =
          absl::StrCat("args[", parameters.size() - 1, "][", parameters.back().items.size(), "]");
      parameters.back().items.push_back(name);
    }
    context.script.inputs.push_back(place);
  }
  return parameters;
}

void PrintForward(Context& context, Code& code) {
  const Program& program = context.program;
  const bool is_recomputed = SettingOf(program, kCheckpoint) != 0;
  const bool is_autocast = SettingOf(program, kAutocast) != 0;
  const std::string block = is_recomputed ? context.names.Fresh("block") : "";
  if (is_recomputed) code.Open("def ", block, "()");
  if (is_autocast) {
    const std::string& device = context.style.device;
    code.Open("with torch.autocast(",
              StringLiteral(device.empty() ? "cpu" : device.substr(0, device.find(':'))),
              ", torch.bfloat16)");
  }
  context.in_forward = true;
  PrintOps(context, program.body, code);
  code.Line("return ", OneOrBareTuple(Values(context, program.body.outputs)));
  context.in_forward = false;
  if (is_autocast) code.Close();
  if (!is_recomputed) return;
  code.Close();
  code.Blank();
  context.script.imports.insert("import torch.utils.checkpoint");
  code.Line("return torch.utils.checkpoint.checkpoint(", block, ", use_reentrant=False)");
}

void PrintFunction(Context& context) {
  const Program& program = context.program;
  const bool has_state = std::any_of(program.inputs.begin(), program.inputs.end(), IsState);
  const bool is_module = has_state || context.style.as_module;
  const std::vector<Parameter> parameters = Parameters(context);
  std::vector<std::string> names;
  Code code;
  if (is_module) {
    code.Open("class Model(torch.nn.Module)");
    names.emplace_back("self");
  }
  if (has_state) {
    code.Open("def __init__(self)");
    code.Line("super().__init__()");
    PrintStateAttributes(context, code);
    code.Close();
    code.Blank();
  }
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  code.Open("def ", is_module ? "forward" : "f", "(", Commas(names), ")");
  for (const Parameter& parameter : parameters) {
    if (!parameter.items.empty()) code.Line(BareTuple(parameter.items), " = ", parameter.name);
  }
  PrintForward(context, code);
  context.script.blocks.push_back(code.text());
  if (is_module) context.script.blocks.emplace_back("f = Model()\n");
}

}  // namespace
}  // namespace python

std::string PythonScript::Text() const {
  // The standard library, then torch; in each, `import` before `from`.
  std::array<std::string, 4> groups;
  for (const std::string& line : imports) {
    const bool is_torch = line.find(" torch") != std::string::npos;
    absl::StrAppend(&groups[(is_torch ? 2 : 0) + (line.starts_with("from") ? 1 : 0)], line, "\n");
  }
  std::string text = groups[0] + groups[1];
  absl::StrAppend(&text, text.empty() ? "" : "\n", groups[2], groups[3],
                  settings.empty() ? "" : "\n");
  for (const std::string& line : settings) absl::StrAppend(&text, line, "\n");
  for (const std::string& block : blocks) absl::StrAppend(&text, "\n\n", block);
  return text;
}

absl::StatusOr<PythonScript> PrintPython(const Program& program, const PythonStyle& style) {
  RETURN_IF_ERROR(python::CheckAllowed(program));
  python::Context context{.program = program, .style = style};
  context.script.imports.insert("import torch");
  for (const Input& input : program.inputs) context.names.Of(input.name);
  python::PrintSettings(context);
  python::PrintCustomOps(context);
  python::PrintFunction(context);
  python::PrintCalls(context);
  return std::move(context.script);
}

absl::StatusOr<std::string> PythonSource(const Program& program) {
  ASSIGN_OR_RETURN(const PythonScript script, PrintPython(program, {}));
  return script.Text();
}

}  // namespace lockstep
