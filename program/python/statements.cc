#include <array>
#include <utility>

#include "program/op_spec.h"
#include "program/python/context.h"

namespace lockstep::python {
namespace {

using Strings = std::vector<std::string>;

Strings Range(const Strings& items, size_t begin, size_t end) {
  return {items.begin() + begin, items.begin() + end};
}

class StatementPrinter {
 public:
  StatementPrinter(Context& context, const Op& op, Code& code)
      : context_(context), op_(op), code_(code), results_(context.names.Of(op.results)) {}

  void Print() {
    using Form = void (StatementPrinter::*)();
    static constexpr std::array<std::pair<const char*, Form>, 13> kSpecialForms = {{
        {"getitem", &StatementPrinter::GetItem},
        {"setitem", &StatementPrinter::SetItem},
        {"cond", &StatementPrinter::Cond},
        {"while_loop", &StatementPrinter::WhileLoop},
        {"scan", &StatementPrinter::Scan},
        {"vmap", &StatementPrinter::Vmap},
        {"grad", &StatementPrinter::Grad},
        {"jvp", &StatementPrinter::Jvp},
        {"jacfwd", &StatementPrinter::Jacfwd},
        {"no_grad", &StatementPrinter::NoGrad},
        {"call", &StatementPrinter::CustomCall},
        {"opaque", &StatementPrinter::Opaque},
        {"nested_from_padded", &StatementPrinter::NestedFromPadded},
    }};
    for (const auto& [name, form] : kSpecialForms) {
      if (op_.name == name) return (this->*form)();
    }
    const bool is_sequence = SpecOf(op_).results == OpSpec::kVariable;
    Assign(is_sequence ? BareTuple(results_) : OneOrBareTuple(results_),
           SpecifiedCall(context_, op_));
  }

 private:
  std::string Argument(const char* name) { return Expression(context_, ArgNamed(op_, name)); }
  Strings Arguments(const char* name) { return Expressions(context_, ArgNamed(op_, name)); }
  Strings Params(int region) { return context_.names.Of(op_.regions[region].params); }
  Strings Outputs(int region) { return Values(context_, op_.regions[region].outputs); }

  void Assign(const std::string& targets, const std::string& value) {
    code_.Line(results_.empty() ? "" : targets + " = ", value);
  }
  void Assign(const std::string& value) { Assign(OneOrBareTuple(results_), value); }

  std::string OpenFunction(const char* hint, const Strings& params) {
    std::string name = context_.names.Fresh(hint);
    code_.Blank();
    code_.Open("def ", name, "(", Commas(params), ")");
    return name;
  }

  void CloseFunction(int region, const std::string& returned) {
    PrintOps(context_, op_.regions[region], code_);
    code_.Line("return ", returned);
    code_.Close();
    code_.Blank();
  }

  std::string Function(const char* hint, int region, const std::string& returned) {
    std::string name = OpenFunction(hint, Params(region));
    CloseFunction(region, returned);
    return name;
  }

  std::string Function(const char* hint, int region) {
    return Function(hint, region, OneOrBareTuple(Outputs(region)));
  }

  std::string Subscript() {
    const Strings indices = Arguments("indices");
    return Argument("input") + List(indices.empty() ? Strings{"()"} : indices);
  }

  void GetItem() { Assign(Subscript()); }
  void SetItem() { code_.Line(Subscript(), " = ", Argument("value")); }

  void Cond() {
    const std::string if_true = Function("true_fn", 0);
    const std::string if_false = Function("false_fn", 1);
    Assign(absl::StrCat("torch.cond(", Argument("pred"), ", ", if_true, ", ", if_false, ", ",
                        Tuple(Arguments("operands")), ")"));
  }

  void WhileLoop() {
    context_.script.imports.insert("from torch._higher_order_ops.while_loop import while_loop");
    const std::string condition = Function("cond_fn", 0);
    const std::string body = Function("body_fn", 1, BareTuple(Outputs(1)));
    Assign(BareTuple(results_), absl::StrCat("while_loop(", condition, ", ", body, ", ",
                                             Tuple(Arguments("carries")), ")"));
  }

  void Scan() {
    context_.script.imports.insert("from torch._higher_order_ops.scan import scan");
    const Strings init = Arguments("init");
    Strings xs = Arguments("xs");
    // Versions disagree on where scan's own `dim` puts the stacked results.
    if (const std::string dim = Argument("dim"); dim != "0") {
      for (std::string& x : xs) absl::StrAppend(&x, ".movedim(", dim, ", 0)");
    }
    const auto split = [&](const Strings& items) {
      return std::array{Range(items, 0, init.size()), Range(items, init.size(), items.size())};
    };
    const auto pair = [&](const Strings& items) {
      const auto [carries, rest] = split(items);
      return absl::StrCat(OneOrTuple(carries), ", ", OneOrTuple(rest));
    };
    const auto [carries, slices] = split(Params(0));
    const std::string carry = carries.size() == 1 ? carries[0] : context_.names.Fresh("carry");
    const std::string slice = slices.size() == 1 ? slices[0] : context_.names.Fresh("slices");
    const std::string step = OpenFunction("step", {carry, slice});
    if (carries.size() > 1) code_.Line(BareTuple(carries), " = ", carry);
    if (slices.size() > 1) code_.Line(BareTuple(slices), " = ", slice);
    CloseFunction(0, pair(Outputs(0)));
    const std::string reverse = Argument("reverse");
    Assign(pair(results_), absl::StrCat("scan(", step, ", ", OneOrTuple(init), ", ", OneOrTuple(xs),
                                        reverse == "False" ? "" : ", reverse=" + reverse, ")"));
  }

  void Vmap() {
    Strings arguments = {Function("per_entry", 0)};
    for (const char* name : {"in_dims", "out_dims"}) {
      const Strings dims = Arguments(name);
      if (dims != Strings(dims.size(), "0")) {
        arguments.push_back(absl::StrCat(name, "=", OneOrTuple(dims)));
      }
    }
    Assign(absl::StrCat("torch.vmap(", Commas(arguments), ")(", Commas(Arguments("inputs")), ")"));
  }

  void Grad() {
    const Strings inputs = Arguments("inputs");
    const Strings outputs = Outputs(0);
    const Strings auxiliary = Range(outputs, 1, outputs.size());
    std::string call =
        Function("loss", 0, outputs[0] + (auxiliary.empty() ? "" : ", " + OneOrTuple(auxiliary)));
    if (inputs.size() > 1) {
      std::vector<int64_t> positions;
      while (positions.size() < inputs.size()) positions.push_back(positions.size());
      absl::StrAppend(&call, ", argnums=", Tuple(positions));
    }
    std::string targets = OneOrBareTuple(results_);
    if (!auxiliary.empty()) {
      call += ", has_aux=True";
      targets = absl::StrCat(OneOrTuple(Range(results_, 0, inputs.size())), ", ",
                             OneOrTuple(Range(results_, inputs.size(), results_.size())));
    }
    Assign(targets, absl::StrCat("torch.func.grad(", call, ")(", Commas(inputs), ")"));
  }

  void Jvp() {
    const std::string function = Function("fn", 0);
    const size_t half = results_.size() / 2;
    Assign(absl::StrCat(OneOrTuple(Range(results_, 0, half)), ", ",
                        OneOrTuple(Range(results_, half, results_.size()))),
           absl::StrCat("torch.func.jvp(", function, ", ", Tuple(Arguments("primals")), ", ",
                        Tuple(Arguments("tangents")), ")"));
  }

  void Jacfwd() {
    const std::string function = Function("fn", 0);
    Assign(absl::StrCat("torch.func.jacfwd(", function, ")(", Argument("input"), ")"));
  }

  void NoGrad() {
    const Region& region = op_.regions[0];
    code_.Open("with torch.no_grad()");
    PrintOps(context_, region, code_);
    if (region.ops.empty()) code_.Line("pass");
    code_.Close();
    if (!results_.empty()) Assign(OneOrBareTuple(Outputs(0)));
  }

  void CustomCall() {
    Assign(absl::StrCat(context_.custom_op_callees.at(ArgNamed(op_, "name").text), "(",
                        Commas(Arguments("inputs")), ")"));
  }

  // PrintPython has checked the name and the keywords.
  void Opaque() {
    Strings arguments = Arguments("args");
    const std::vector<Arg>& items = ArgNamed(op_, "args").items;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!items[i].keyword.empty()) arguments[i].insert(0, items[i].keyword + "=");
    }
    Assign(
        absl::StrCat("torch.ops.aten.", ArgNamed(op_, "name").text, "(", Commas(arguments), ")"));
  }

  void NestedFromPadded() {
    context_.script.imports.insert(
        "from torch.nested._internal.nested_tensor import nested_from_padded");
    Assign(absl::StrCat("nested_from_padded(", Argument("padded"), ", ", Argument("offsets"),
                        ", sum_S=", Argument("total_length"), ")"));
  }

  Context& context_;
  const Op& op_;
  Code& code_;
  const Strings results_;
};

}  // namespace

void PrintOps(Context& context, const Region& region, Code& code) {
  for (const Op& op : region.ops) StatementPrinter(context, op, code).Print();
}

void PrintBody(Context& context, const Region& region, Code& code) {
  PrintOps(context, region, code);
  if (!region.outputs.empty()) {
    code.Line("return ", OneOrBareTuple(Values(context, region.outputs)));
  } else if (region.ops.empty()) {
    code.Line("pass");
  }
}

}  // namespace lockstep::python
