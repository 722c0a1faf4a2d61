#include <algorithm>

#include "program/op_spec.h"
#include "program/python/context.h"

namespace lockstep::python {
namespace {

std::string SliceExpression(Context& context, const Arg& slice) {
  const auto bound = [&](size_t i) {
    return slice.items[i].is_none() ? "" : Expression(context, slice.items[i]);
  };
  return absl::StrCat(bound(0), ":", bound(1), slice.items[2].is_none() ? "" : ":", bound(2));
}

// People write `dim=1` and `stride=2`, and only a bare number applies to every spatial dimension.
bool TakesBareNumber(const OpSpec& spec, const ParamSpec& param) {
  if (param.type != ParamType::kIntList && param.type != ParamType::kFloatList) return false;
  return param.name == "dim" || param.name == "dims" || param.name == "shifts" ||
         spec.category == "convolution" || spec.category == "pooling" ||
         spec.category == "resample";
}

bool HasDefaultValue(const Op& op, const OpSpec& spec, size_t i) {
  return spec.params[i].default_value == op.args[i];
}

// PyTorch's reductions take `keepdim` only together with `dim`.
bool IsDimBeforeKeepdim(const Op& op, const OpSpec& spec, size_t i) {
  const int keepdim = spec.ParamIndex("keepdim");
  return spec.params[i].name == "dim" && keepdim >= 0 && !HasDefaultValue(op, spec, keepdim);
}

std::vector<std::string> Arguments(Context& context, const Op& op, const OpSpec& spec) {
  std::vector<std::string> arguments;
  bool by_keyword = false;
  for (size_t i = 0; i < op.args.size(); ++i) {
    const ParamSpec& param = spec.params[i];
    by_keyword = by_keyword || param.default_value.has_value();
    if (HasDefaultValue(op, spec, i) && !IsDimBeforeKeepdim(op, spec, i)) continue;
    const Arg& arg = op.args[i];
    const bool bare = arg.is_list() && arg.items.size() == 1 && TakesBareNumber(spec, param);
    const std::string value = Expression(context, bare ? arg.items[0] : arg);
    arguments.push_back(by_keyword ? absl::StrCat(param.name, "=", value) : value);
  }
  return arguments;
}

bool MakesTensorFromNothing(const OpSpec& spec) {
  return spec.category == "factory" && spec.params[0].type != ParamType::kTensor;
}

}  // namespace

std::string Value(Context& context, const std::string& name) {
  if (name == kNoGradient) return "None";
  const std::vector<Input>& inputs = context.program.inputs;
  const bool is_attribute =
      context.in_forward && std::any_of(inputs.begin(), inputs.end(), [&](const Input& input) {
        return IsState(input) && input.name == name;
      });
  return absl::StrCat(is_attribute ? "self." : "", context.names.Of(name));
}

std::vector<std::string> Values(Context& context, const std::vector<std::string>& names) {
  std::vector<std::string> values;
  values.reserve(names.size());
  for (const std::string& name : names) values.push_back(Value(context, name));
  return values;
}

std::string Expression(Context& context, const Arg& arg) {
  switch (arg.kind) {
    case Arg::Kind::kNone:
      return "None";
    case Arg::Kind::kRef:
      return Value(context, arg.text);
    case Arg::Kind::kInt:
      return absl::StrCat(arg.integer);
    case Arg::Kind::kFloat:
      return FloatLiteral(arg.real);
    case Arg::Kind::kBool:
      return arg.integer != 0 ? "True" : "False";
    case Arg::Kind::kString:
      return StringLiteral(arg.text);
    case Arg::Kind::kDType:
      return DTypeLiteral(arg.dtype);
    case Arg::Kind::kList:
      return List(Expressions(context, arg));
    case Arg::Kind::kSlice:
      return SliceExpression(context, arg);
    case Arg::Kind::kEllipsis:
      return "...";
  }
  return "";
}

std::vector<std::string> Expressions(Context& context, const Arg& list) {
  if (!list.is_list()) return {Expression(context, list)};
  std::vector<std::string> items;
  items.reserve(list.items.size());
  for (const Arg& item : list.items) items.push_back(Expression(context, item));
  return items;
}

std::string SpecifiedCall(Context& context, const Op& op) {
  const OpSpec& spec = SpecOf(op);
  std::vector<std::string> arguments = Arguments(context, op, spec);
  // `x += y` would rebind the name, which a nested function must not do.
  if (!spec.python_operator.empty() && !spec.mutates_first_arg) {
    if (arguments.size() == 1) return spec.python_operator + arguments[0];
    if (arguments.size() == 2) {
      return absl::StrCat(arguments[0], " ", spec.python_operator, " ", arguments[1]);
    }
  }
  std::string callee = spec.python;
  if (callee.starts_with('.')) {
    callee.insert(0, arguments[0]);
    arguments.erase(arguments.begin());
  } else if (const std::string prefix = "torch.nn.functional"; callee.starts_with(prefix)) {
    context.script.imports.insert("import torch.nn.functional as F");
    callee.replace(0, prefix.size(), "F");
  }
  return absl::StrCat(callee, "(", Commas(arguments),
                      MakesTensorFromNothing(spec) ? context.device_argument() : "", ")");
}

}  // namespace lockstep::python
