#include <algorithm>

#include "absl/strings/ascii.h"
#include "program/io.h"
#include "program/python/context.h"
#include "program/traverse.h"

namespace lockstep::python {
namespace {

using Strings = std::vector<std::string>;

bool Contains(const Strings& items, const std::string& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool HasOp(const Program& program, const Strings& op_names) {
  bool found = false;
  ForEachOp(program, [&](const Op& op) { found = found || Contains(op_names, op.name); });
  return found;
}

// Compile caches know an op by its name alone, so different definitions get different namespaces.
std::string LibraryName(const Program& program) {
  const uint64_t hash = ProgramHash(Program{.custom_ops = program.custom_ops});
  return absl::StrCat("lockstep_", absl::Hex(hash & 0xffffffff, absl::kZeroPad8));
}

class CustomOpPrinter {
 public:
  CustomOpPrinter(Context& context, const CustomOp& op)
      : context_(context),
        op_(op),
        input_count_(op.body.params.size()),
        output_count_(op.body.outputs.size()) {}

  void PrintLibraryOp(const std::string& name, const std::string& library) {
    Strings params = context_.names.Of(op_.body.params);
    for (std::string& param : params) param += ": torch.Tensor";
    const Strings types(output_count_, "torch.Tensor");
    const std::string returned = output_count_ == 0   ? "None"
                                 : output_count_ == 1 ? types[0]
                                                      : "tuple" + List(types);
    const std::string body = context_.names.Fresh(name + "_body");
    code_.Open("def ", body, "(", Commas(params), ") -> ", returned);
    PrintBody(context_, op_.body, code_);
    code_.Close();
    EndBlock();

    Strings mutated;
    for (const std::string& param : context_.names.Of(op_.mutates)) {
      mutated.push_back(StringLiteral(param));
    }
    Code registrations;
    registrations.Line(name, " = torch.library.custom_op(\"", library, "::", name, "\", ", body,
                       ", mutates_args=", Tuple(mutated), ")");
    registrations.Line(name, ".register_fake(", body, ")");
    if (op_.backward) {
      const std::string setup = context_.names.Fresh(name + "_setup");
      const std::string backward = context_.names.Fresh(name + "_backward");
      PrintSetup(setup, /*with_jvp=*/false);
      EndBlock();
      PrintDerivative(backward, *op_.backward);
      EndBlock();
      registrations.Line(name, ".register_autograd(", backward, ", setup_context=", setup, ")");
    }
    if (op_.vmap) {
      const std::string rule = context_.names.Fresh(name + "_vmap");
      PrintVmap(rule);
      EndBlock();
      registrations.Line(name, ".register_vmap(", rule, ")");
    }
    context_.script.blocks.push_back(registrations.text());
  }

  // Rules that no transform of the program can reach are left out: Dynamo refuses a Function for
  // merely having them.
  void PrintFunctionClass(const std::string& name) {
    const bool is_batched = HasOp(context_.program, {"vmap", "jacfwd"});
    const bool with_jvp = op_.jvp && HasOp(context_.program, {"jvp", "jacfwd"});
    code_.Open("class ", name, "(torch.autograd.Function)");
    if (is_batched && !op_.vmap) code_.Line("generate_vmap_rule = True");
    BeginMethod();
    code_.Open("def forward(", Commas(context_.names.Of(op_.body.params)), ")");
    PrintBody(context_, op_.body, code_);
    code_.Close();
    BeginMethod();
    PrintSetup("setup_context", with_jvp);
    if (op_.backward) {
      BeginMethod();
      PrintDerivative("backward", *op_.backward);
    }
    if (with_jvp) {
      BeginMethod();
      PrintDerivative("jvp", *op_.jvp);
    }
    if (is_batched && op_.vmap) {
      BeginMethod();
      PrintVmap("vmap");
    }
    EndBlock();
  }

 private:
  void BeginMethod() {
    code_.Blank();
    code_.Line("@staticmethod");
  }

  void EndBlock() { context_.script.blocks.push_back(std::exchange(code_, Code()).text()); }

  // Which of the op's inputs and outputs a derivative rule reads.
  std::vector<size_t> Saved(const Region& rule) const {
    Region without_params = rule;
    without_params.params.clear();
    const Strings read = Captures(without_params);
    std::vector<size_t> saved;
    for (size_t i = 0; i < input_count_ + output_count_; ++i) {
      if (Contains(read, rule.params[i])) saved.push_back(i);
    }
    return saved;
  }

  bool PrintSave(const char* method, const Region& rule) {
    Strings tensors;
    for (const size_t i : Saved(rule)) {
      tensors.push_back(i < input_count_     ? absl::StrCat("inputs[", i, "]")
                        : output_count_ == 1 ? "output"
                                             : absl::StrCat("output[", i - input_count_, "]"));
    }
    if (!tensors.empty()) code_.Line("ctx.", method, "(", Commas(tensors), ")");
    return !tensors.empty();
  }

  void PrintSetup(const std::string& name, bool with_jvp) {
    code_.Open("def ", name, "(ctx, inputs, output)");
    const bool for_backward = op_.backward && PrintSave("save_for_backward", *op_.backward);
    const bool for_forward = with_jvp && PrintSave("save_for_forward", *op_.jvp);
    if (!for_backward && !for_forward) code_.Line("pass");
    code_.Close();
  }

  void PrintDerivative(const std::string& name, const Region& rule) {
    const Strings params = context_.names.Of(rule.params);
    Strings passed = {"ctx"};
    passed.insert(passed.end(), params.begin() + input_count_ + output_count_, params.end());
    Strings saved;
    for (const size_t i : Saved(rule)) saved.push_back(params[i]);
    code_.Open("def ", name, "(", Commas(passed), ")");
    if (!saved.empty()) code_.Line(BareTuple(saved), " = ctx.saved_tensors");
    PrintBody(context_, rule, code_);
    code_.Close();
  }

  void PrintVmap(const std::string& name) {
    const Strings params = context_.names.Of(op_.vmap->params);
    code_.Open("def ", name, "(info, in_dims, ", Commas(params), ")");
    for (size_t i = 0; i < params.size(); ++i) {
      const std::string& x = params[i];
      const std::string dim = absl::StrCat("in_dims[", i, "]");
      const std::string moved = absl::StrCat(x, ".movedim(", dim, ", 0)");
      const std::string expanded = absl::StrCat(x, ".expand(info.batch_size, *", x, ".shape)");
      code_.Line(x, " = ",
                 params.size() == 1 ? moved
                                    : absl::StrCat(expanded, " if ", dim, " is None else ", moved));
    }
    PrintOps(context_, *op_.vmap, code_);
    code_.Line("return ", OneOrTuple(Values(context_, op_.vmap->outputs)), ", ",
               OneOrTuple(Strings(output_count_, "0")));
    code_.Close();
  }

  Context& context_;
  const CustomOp& op_;
  const size_t input_count_;
  const size_t output_count_;
  Code code_;
};

}  // namespace

void PrintCustomOps(Context& context) {
  const std::vector<CustomOp>& ops = context.program.custom_ops;
  if (ops.empty()) return;
  // All are named first, since rules may call any. The suffixes keep these global names apart
  // from those that users of the source add.
  Strings names;
  for (const CustomOp& op : ops) {
    const bool is_library = op.kind == CustomOp::Kind::kLibrary;
    std::string hint = op.name.substr(0, 40);
    const std::string suffix = is_library ? "_op" : "Function";
    if (!hint.ends_with(suffix)) hint += suffix;
    if (!is_library) hint[0] = absl::ascii_toupper(hint[0]);
    names.push_back(context.names.Fresh(hint));
    context.custom_op_callees[op.name] = names.back() + (is_library ? "" : ".apply");
  }
  const std::string library = LibraryName(context.program);
  for (size_t i = 0; i < ops.size(); ++i) {
    CustomOpPrinter printer(context, ops[i]);
    if (ops[i].kind == CustomOp::Kind::kLibrary) {
      printer.PrintLibraryOp(names[i], library);
    } else {
      printer.PrintFunctionClass(names[i]);
    }
  }
}

}  // namespace lockstep::python
