#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "program/check_parts.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "program/status.h"

namespace lockstep {
namespace {

using Kind = Arg::Kind;

bool IsRef(const Arg& arg) { return arg.is_ref(); }
bool IsInt(const Arg& arg) { return arg.is_ref() || arg.kind == Kind::kInt; }
bool IsNumber(const Arg& arg) {
  return IsInt(arg) || arg.kind == Kind::kFloat || arg.kind == Kind::kBool;
}
bool IsIntOrNone(const Arg& arg) { return IsInt(arg) || arg.is_none(); }

bool AllItems(const Arg& arg, bool (*accepts)(const Arg&)) {
  return std::all_of(arg.items.begin(), arg.items.end(), accepts);
}

bool IsListOf(const Arg& arg, bool (*accepts)(const Arg&)) {
  return arg.is_list() && AllItems(arg, accepts);
}

bool IsIndex(const Arg& arg) {
  if (arg.kind == Kind::kSlice) return arg.items.size() == 3 && AllItems(arg, IsIntOrNone);
  return IsIntOrNone(arg) || arg.kind == Kind::kEllipsis;
}

// What the parameter wants if `arg` is not that, else nullptr.
const char* Mismatch(ParamType type, const Arg& arg) {
  const auto unless = [](bool fits, const char* wanted) { return fits ? nullptr : wanted; };
  switch (type) {
    case ParamType::kTensor:
      return unless(arg.is_ref(), "a tensor (ref)");
    case ParamType::kTensorList:
      return unless(IsListOf(arg, IsRef), "a list of tensors (refs)");
    case ParamType::kOperand:
      return unless(IsNumber(arg), "a tensor or a number");
    case ParamType::kScalar:
      return unless(IsNumber(arg), "a number");
    case ParamType::kInt:
      return unless(IsInt(arg), "an int");
    case ParamType::kIntList:
      return unless(IsListOf(arg, IsInt), "a list of ints");
    case ParamType::kFloatList:
      return unless(IsListOf(arg, IsNumber), "a list of numbers");
    case ParamType::kBool:
      return unless(arg.kind == Kind::kBool, "a bool");
    case ParamType::kString:
      return unless(arg.kind == Kind::kString, "a string (str)");
    case ParamType::kDType:
      return unless(arg.kind == Kind::kDType, "a dtype");
    case ParamType::kIndexList:
      return unless(IsListOf(arg, IsIndex), "a list of ints, slices, None, ellipses and tensors");
    case ParamType::kAny:
      break;
  }
  return nullptr;
}

absl::Status CheckArg(const ParamSpec& param, const Arg& arg) {
  if (arg.is_none() && param.nullable) return absl::OkStatus();
  if (const char* wanted = Mismatch(param.type, arg)) {
    return Invalid("'", param.name, "' must be ", wanted, ", not ", Listing(arg));
  }
  if (!param.choices.empty() &&
      std::find(param.choices.begin(), param.choices.end(), arg.text) == param.choices.end()) {
    return Invalid("'", param.name, "' must be one of ", absl::StrJoin(param.choices, ", "),
                   ", not ", Listing(arg));
  }
  return absl::OkStatus();
}

absl::Status Expect(absl::string_view what, size_t actual, size_t wanted) {
  if (actual == wanted) return absl::OkStatus();
  return Invalid("expected ", wanted, " ", what, ", found ", actual);
}

absl::Status ExpectSignature(const Region& region, size_t params, size_t outputs) {
  RETURN_IF_ERROR(Expect("region params", region.params.size(), params));
  return Expect("region outputs", region.outputs.size(), outputs);
}

size_t ListSize(const Op& op, size_t arg) { return op.args[arg].items.size(); }

absl::Status CheckCond(const Program&, const Op& op) {
  RETURN_IF_ERROR(ExpectSignature(op.regions[0], ListSize(op, 1), op.results.size()));
  return ExpectSignature(op.regions[1], ListSize(op, 1), op.results.size());
}

absl::Status CheckWhileLoop(const Program&, const Op& op) {
  const size_t carries = ListSize(op, 0);
  RETURN_IF_ERROR(Expect("results", op.results.size(), carries));
  RETURN_IF_ERROR(ExpectSignature(op.regions[0], carries, 1));
  return ExpectSignature(op.regions[1], carries, carries);
}

absl::Status CheckScan(const Program&, const Op& op) {
  if (ListSize(op, 1) == 0) return Invalid("'xs' is empty");
  if (op.results.size() < ListSize(op, 0)) return Invalid("fewer results than carries");
  return ExpectSignature(op.regions[0], ListSize(op, 0) + ListSize(op, 1), op.results.size());
}

absl::Status CheckVmap(const Program&, const Op& op) {
  if (!IsListOf(op.args[1], IsIntOrNone)) return Invalid("'in_dims' must list ints and None");
  RETURN_IF_ERROR(Expect("in_dims", ListSize(op, 1), ListSize(op, 0)));
  RETURN_IF_ERROR(Expect("out_dims", ListSize(op, 2), op.results.size()));
  return ExpectSignature(op.regions[0], ListSize(op, 0), op.results.size());
}

absl::Status CheckGrad(const Program&, const Op& op) {
  const size_t inputs = ListSize(op, 0);
  if (inputs == 0) return Invalid("'inputs' is empty");
  if (op.results.size() < inputs) return Invalid("fewer results than inputs");
  return ExpectSignature(op.regions[0], inputs, 1 + op.results.size() - inputs);
}

absl::Status CheckJvp(const Program&, const Op& op) {
  const Region& region = op.regions[0];
  RETURN_IF_ERROR(Expect("tangents", ListSize(op, 1), ListSize(op, 0)));
  RETURN_IF_ERROR(Expect("region params", region.params.size(), ListSize(op, 0)));
  return Expect("results", op.results.size(), 2 * region.outputs.size());
}

absl::Status CheckJacfwd(const Program&, const Op& op) {
  return ExpectSignature(op.regions[0], 1, op.results.size());
}

absl::Status CheckNoGrad(const Program&, const Op& op) {
  return ExpectSignature(op.regions[0], 0, op.results.size());
}

absl::Status CheckCall(const Program& program, const Op& op) {
  const CustomOp* custom = program.FindCustomOp(op.args[0].text);
  if (custom == nullptr) return Invalid("no custom op is named ", Listing(op.args[0]));
  RETURN_IF_ERROR(Expect("inputs", ListSize(op, 1), custom->body.params.size()));
  return Expect("results", op.results.size(), custom->body.outputs.size());
}

bool IsPlainWord(const std::string& text, absl::string_view extra) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [extra](char c) {
    return absl::ascii_isalnum(c) || extra.find(c) != absl::string_view::npos;
  });
}

absl::Status CheckOpaque(const Program&, const Op& op) {
  if (!IsPlainWord(op.args[0].text, "_.")) return Invalid(Listing(op.args[0]), " names no ATen op");
  if (!op.args[1].is_list()) return Invalid("'args' must be a list");
  for (const Arg& item : op.args[1].items) {
    if (!item.keyword.empty() && !IsPlainWord(item.keyword, "_")) {
      return Invalid("'", item.keyword, "' is not a keyword");
    }
  }
  return absl::OkStatus();
}

bool IsTensorLiteral(const Arg& arg) { return IsNumber(arg) || IsListOf(arg, IsTensorLiteral); }

absl::Status CheckTensorLiteral(const Program&, const Op& op) {
  if (IsTensorLiteral(op.args[0])) return absl::OkStatus();
  return Invalid("'data' must be a number or nested lists of numbers");
}

struct SpecialForm {
  const char* name;
  absl::Status (*check)(const Program&, const Op&);
};

constexpr SpecialForm kSpecialForms[] = {
    {"cond", CheckCond},
    {"while_loop", CheckWhileLoop},
    {"scan", CheckScan},
    {"vmap", CheckVmap},
    {"grad", CheckGrad},
    {"jvp", CheckJvp},
    {"jacfwd", CheckJacfwd},
    {"no_grad", CheckNoGrad},
    {"call", CheckCall},
    {"opaque", CheckOpaque},
    {"tensor", CheckTensorLiteral},
};

}  // namespace

absl::Status CheckOpForm(const Program& program, const Op& op) {
  const OpSpec* spec = FindOpSpec(op.name);
  if (spec == nullptr) return Invalid("unknown op");
  RETURN_IF_ERROR(Expect("arguments", op.args.size(), spec->params.size()));
  for (size_t i = 0; i < op.args.size(); ++i)
    RETURN_IF_ERROR(CheckArg(spec->params[i], op.args[i]));
  if (spec->mutates_first_arg && spec->results == 0 && !op.results.empty()) {
    return Invalid("it works in place and has no result; later ops see the change by the old name");
  }
  if (spec->results != OpSpec::kVariable) {
    RETURN_IF_ERROR(Expect("results (out)", op.results.size(), spec->results));
  }
  RETURN_IF_ERROR(Expect("regions", op.regions.size(), spec->regions));
  for (const SpecialForm& form : kSpecialForms) {
    if (op.name == form.name) return form.check(program, op);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
