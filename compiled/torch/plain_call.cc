#include "compiled/torch/plain_call.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep {

std::string PlainCall::Respelt(const std::string& expression) const {
  std::vector<std::pair<std::string, std::string>> names;
  for (size_t i = 0; i < arguments.size(); ++i) {
    names.emplace_back(absl::StrCat("args[", i, "]"), arguments[i]);
  }
  return absl::StrReplaceAll(expression, names);
}

std::optional<PlainCall> TakeOnlyCall(PythonScript& script, const Stage& stage) {
  const auto block = std::ranges::find_if(
      script.blocks, [](const std::string& text) { return text.starts_with("def calls():\n"); });
  if (block == script.blocks.end() || !stage.backward_context.empty() ||
      absl::StrContains(absl::StrJoin(stage.build, "\n"), "calls()")) {
    return std::nullopt;
  }
  PlainCall call;
  for (const absl::string_view line : absl::StrSplit(*block, '\n', absl::SkipEmpty())) {
    absl::string_view statement = line;
    if (!absl::ConsumePrefix(&statement, "    ")) continue;
    if (!call.arguments.empty()) return std::nullopt;
    if (absl::ConsumePrefix(&statement, "yield ")) {
      if (absl::ConsumePrefix(&statement, "(")) absl::ConsumeSuffix(&statement, ",)");
      call.arguments = absl::StrSplit(statement, ", ");
    } else {
      call.definitions.emplace_back(statement);
    }
  }
  // Only generated names are sure to shadow nothing, and a list or a module's state has none.
  const auto is_simple = [](const std::string& argument) {
    return argument.find_first_not_of("x0123456789.-") == std::string::npos;
  };
  if (call.arguments.size() != script.inputs.size() ||
      !std::ranges::all_of(call.arguments, is_simple)) {
    return std::nullopt;
  }
  script.blocks.erase(block);
  return call;
}

void InlineOptions(PythonScript& script, Stage& stage) {
  const auto setting = std::ranges::find_if(
      script.settings, [](const std::string& line) { return line.starts_with("OPTIONS = {"); });
  if (setting == script.settings.end() || stage.build.size() != 1 ||
      !stage.backward_context.empty() || !stage.build[0].ends_with(", **OPTIONS)")) {
    return;
  }
  const std::string keywords =
      absl::StrReplaceAll(*setting, {{"OPTIONS = {", ""}, {"\": ", "="}, {"\"", ""}, {"}", ""}});
  absl::StrReplaceAll({{", **OPTIONS", keywords.empty() ? "" : ", " + keywords}}, &stage.build[0]);
  script.settings.erase(setting);
}

}  // namespace lockstep
