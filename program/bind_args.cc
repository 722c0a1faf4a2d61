#include "program/bind_args.h"

#include <optional>

#include "program/op_spec.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

template <typename Named>
std::vector<std::string> NamesOf(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

bool NeedsWrapping(const ParamSpec& param, const Arg& arg) {
  if (arg.is_list()) return false;
  if (param.type == ParamType::kIndexList) return true;
  return !arg.is_none() &&
         (param.type == ParamType::kTensorList || param.type == ParamType::kIntList ||
          param.type == ParamType::kFloatList);
}

}  // namespace

absl::StatusOr<std::vector<Arg>> BindArgs(const std::string& op_name, std::vector<Arg> written) {
  const OpSpec* spec = FindOpSpec(op_name);
  if (spec == nullptr) {
    return Invalid("unknown op '", op_name, "'", DidYouMean(op_name, NamesOf(OpCatalogue())));
  }
  std::vector<std::optional<Arg>> bound(spec->params.size());
  int next_position = 0;
  for (Arg& arg : written) {
    const int index = arg.keyword.empty() ? next_position : spec->ParamIndex(arg.keyword);
    if (index < 0) {
      return Invalid(op_name, " has no parameter '", arg.keyword, "'",
                     DidYouMean(arg.keyword, NamesOf(spec->params)));
    }
    if (index >= bound.size()) {
      return Invalid(op_name, " takes at most ", bound.size(), " arguments");
    }
    if (bound[index]) return Invalid(op_name, ": '", spec->params[index].name, "' is given twice");
    next_position = index + 1;
    arg.keyword.clear();
    bound[index] = NeedsWrapping(spec->params[index], arg) ? Arg::List({arg}) : std::move(arg);
  }

  std::vector<Arg> args;
  for (size_t i = 0; i < bound.size(); ++i) {
    const ParamSpec& param = spec->params[i];
    if (!bound[i] && !param.default_value) {
      return Invalid(op_name, " needs the argument '", param.name, "'");
    }
    args.push_back(bound[i] ? *bound[i] : *param.default_value);
  }
  return args;
}

}  // namespace lockstep
