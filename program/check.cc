#include "program/check.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "program/check_parts.h"
#include "program/limits.h"
#include "program/places.h"
#include "program/status.h"
#include "program/suggest.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

// Checks one scope that captures nothing: the body, a region of a custom op, or a hook.
class ScopeChecker {
 public:
  // The scope may call the first `callable` custom ops. `place` names it in errors outside any op.
  ScopeChecker(const Program& program, size_t callable, std::string place)
      : program_(program), callable_(callable), place_(std::move(place)) {}

  absl::Status Define(const std::string& name) {
    RETURN_IF_ERROR(CheckName(name));
    if (!visible_.emplace(name, true).second) return Invalid("'", name, "' is defined twice");
    return absl::OkStatus();
  }

  absl::Status Check(const Region& region, bool outputs_may_be_none = false) {
    for (const std::string& param : region.params)
      RETURN_IF_ERROR(WithContext(Define(param), place_));
    for (const Op& op : region.ops) RETURN_IF_ERROR(CheckOp(op, 0));
    for (const std::string& output : region.outputs) {
      if (outputs_may_be_none && output == kNoGradient) continue;
      RETURN_IF_ERROR(WithContext(Use(output), place_));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status At(const Op& op, const absl::Status& status) {
    if (status.ok()) return status;
    if (op.line > 0) return WithContext(status, absl::StrCat(op.line, ": ", op.name));
    return WithContext(status, op.results.empty() ? op.name : op.results[0] + " = " + op.name);
  }

  absl::Status Use(const std::string& name) const {
    const auto found = visible_.find(name);
    if (found != visible_.end()) {
      return found->second ? absl::OkStatus() : Invalid("'", name, "' is local to a region");
    }
    std::vector<std::string> known;
    for (const auto& [other, visible] : visible_) {
      if (visible) known.push_back(other);
    }
    return Invalid("'", name, "' is not defined", DidYouMean(name, known));
  }

  absl::Status CheckArgs(const Op& op) const {
    RETURN_IF_ERROR(CheckOpForm(program_, op));
    absl::Status status;
    for (const Arg& arg : op.args) {
      ForEachRef(arg, [&](const std::string& name) {
        if (status.ok()) status = Use(name);
      });
    }
    RETURN_IF_ERROR(status);
    if (op.name == "call" &&
        program_.FindCustomOp(op.args[0].text) >= program_.custom_ops.data() + callable_) {
      return Invalid("a custom op may call only those before it, or from a rule itself");
    }
    return absl::OkStatus();
  }

  absl::Status CheckOp(const Op& op, int depth) {
    RETURN_IF_ERROR(At(op, CheckArgs(op)));
    for (const Region& region : op.regions) {
      if (depth >= kMaxRegionDepth) {
        return At(op, Invalid("regions nest past the limit of ", kMaxRegionDepth));
      }
      for (const std::string& param : region.params) RETURN_IF_ERROR(At(op, Define(param)));
      for (const Op& inner : region.ops) RETURN_IF_ERROR(CheckOp(inner, depth + 1));
      for (const std::string& output : region.outputs) RETURN_IF_ERROR(At(op, Use(output)));
      Hide(region);
    }
    for (const std::string& result : op.results) RETURN_IF_ERROR(At(op, Define(result)));
    return absl::OkStatus();
  }

  void Hide(const Region& region) {
    for (const std::string& param : region.params) visible_[param] = false;
    for (const Op& op : region.ops) {
      for (const std::string& result : op.results) visible_[result] = false;
    }
  }

  const Program& program_;
  size_t callable_;
  std::string place_;
  std::map<std::string, bool> visible_;
};

absl::Status ExpectRule(const char* rule, const std::optional<Region>& region, size_t params,
                        size_t outputs) {
  if (!region || (region->params.size() == params && region->outputs.size() == outputs)) {
    return absl::OkStatus();
  }
  return Invalid("its ", rule, " rule needs ", params, " params and ", outputs, " outputs");
}

absl::Status CheckCustomOpForm(const Program& program, const CustomOp& custom) {
  RETURN_IF_ERROR(CheckName(custom.name));
  if (program.FindCustomOp(custom.name) != &custom) return Invalid("defined twice");
  const std::vector<std::string>& params = custom.body.params;
  for (const std::string& name : custom.mutates) {
    if (std::find(params.begin(), params.end(), name) == params.end()) {
      return Invalid("it mutates '", name, "', which is not a param of its body");
    }
  }
  const bool is_library = custom.kind == CustomOp::Kind::kLibrary;
  if (!custom.mutates.empty() && (!is_library || custom.backward || custom.vmap)) {
    return Invalid("an op that mutates must be a LIBRARY op without rules");
  }
  if (custom.jvp && is_library) return Invalid("only an AUTOGRAD_FUNCTION has a jvp rule");
  const size_t inputs = params.size();
  const size_t outputs = custom.body.outputs.size();
  RETURN_IF_ERROR(ExpectRule("backward", custom.backward, inputs + 2 * outputs, inputs));
  RETURN_IF_ERROR(ExpectRule("jvp", custom.jvp, 2 * inputs + outputs, outputs));
  return ExpectRule("vmap", custom.vmap, inputs, outputs);
}

absl::Status CheckCustomOp(const Program& program, size_t index) {
  const CustomOp& custom = program.custom_ops[index];
  const std::string place = place::OfCustomOp(custom.name);
  RETURN_IF_ERROR(WithContext(CheckCustomOpForm(program, custom), place));
  RETURN_IF_ERROR(ScopeChecker(program, index, place).Check(custom.body));
  for (const auto* rule : {&custom.backward, &custom.jvp, &custom.vmap}) {
    if (!*rule) continue;
    RETURN_IF_ERROR(
        ScopeChecker(program, index + 1, place).Check(**rule, rule == &custom.backward));
  }
  return absl::OkStatus();
}

absl::Status CheckInputForm(const Program& program, size_t index, std::set<std::string>& lists) {
  const Input& input = program.inputs[index];
  if (!input.has_storage() && (!input.hooks.empty() || !input.dynamic_dims.empty())) {
    return Invalid("only a tensor has hooks or dynamic dimensions");
  }
  for (const Hook& hook : input.hooks) {
    if (hook.body.params.size() != 1 ||
        hook.body.outputs.size() != (hook.after_accumulation ? 0 : 1)) {
      return Invalid("a hook has one param, and one output unless it runs after accumulation");
    }
  }
  if (input.list.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckName(input.list));
  if (input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer) {
    return Invalid("a parameter or buffer cannot be in a list");
  }
  if (!lists.insert(input.list).second && program.inputs[index - 1].list != input.list) {
    return Invalid("the inputs of list '", input.list, "' must be adjacent");
  }
  return absl::OkStatus();
}

absl::Status CheckConfigEntry(const Arg& entry) {
  const bool plain_key = std::all_of(entry.keyword.begin(), entry.keyword.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.';
  });
  if (entry.keyword.empty() || !plain_key)
    return Invalid("'", entry.keyword, "' is not a config name");
  if (entry.is_ref() || entry.kind > Arg::Kind::kString) {
    return Invalid("config '", entry.keyword, "' must be a bool, a number, a string or None");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckName(const std::string& name) {
  if (name.empty()) return Invalid("a name is empty");
  if (name == kNoGradient) return Invalid("'", name, "' cannot be a name");
  if (name.size() > kMaxNameLength)
    return Invalid("a name is longer than ", kMaxNameLength, " bytes");
  if (std::any_of(name.begin(), name.end(), absl::ascii_iscntrl)) {
    return Invalid("a name holds a control character");
  }
  return absl::OkStatus();
}

absl::Status CheckProgram(const Program& program) {
  if (CountOps(program) > kMaxOps) return Invalid("the program has more than ", kMaxOps, " ops");
  if (!program.body.params.empty()) return Invalid("the body has params; it should read inputs");
  const size_t customs = program.custom_ops.size();
  for (size_t i = 0; i < customs; ++i) RETURN_IF_ERROR(CheckCustomOp(program, i));

  ScopeChecker body(program, customs, place::kOutputs);
  std::set<std::string> lists;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    const std::string place = place::OfInput(input.name);
    RETURN_IF_ERROR(WithContext(body.Define(input.name), place));
    RETURN_IF_ERROR(WithContext(CheckInputForm(program, i, lists), place));
    for (const Hook& hook : input.hooks) {
      RETURN_IF_ERROR(ScopeChecker(program, customs, place).Check(hook.body));
    }
  }
  RETURN_IF_ERROR(body.Check(program.body));

  for (const Arg& entry : program.options.config) {
    RETURN_IF_ERROR(WithContext(CheckConfigEntry(entry), place::kOptions));
  }
  return CheckCalls(program);
}

}  // namespace lockstep
