#include <map>

#include "harness/commands/commands.h"
#include "harness/commands/inputs.h"
#include "harness/judge/baseline.h"
#include "program/io.h"
#include "program/listing.h"
#include "program/python/printer.h"
#include "program/status.h"
#include "program/suggest.h"
#include "reference/evaluate.h"
#include "reports/console.h"

namespace lockstep::commands {
namespace {

using Printer = std::function<absl::StatusOr<std::string>(const Program&)>;

Printer CompiledPrinter(const Options& options) {
  return [&options](const Program& program) -> absl::StatusOr<std::string> {
    // A target takes valid programs only.
    const absl::Status validity = Evaluate(program).status();
    if (!validity.ok()) return Invalid(validity.message());
    return ShowCompiled(RequestOf(options), program, options.show_as);
  };
}

}  // namespace

Result Show(const Options& options) {
  const std::map<std::string, Printer> printers = {
      {"listing", [](const Program& program) { return Listing(program); }},
      {"python", PythonSource},
      {"txtpb", ProgramText},
      {"passes", CompiledPrinter(options)},
      {"cuda", CompiledPrinter(options)},
      {"triton", CompiledPrinter(options)},
      {"ptx", CompiledPrinter(options)}};
  const auto printer = printers.find(options.show_as);
  if (printer == printers.end()) {
    std::vector<std::string> forms;
    for (const auto& [form, unused] : printers) forms.push_back(form);
    return Invalid("--as takes listing, python, txtpb, passes, cuda, triton or ptx, not '",
                   options.show_as, "'", DidYouMean(options.show_as, forms));
  }
  RETURN_IF_ERROR(ChooseTargets(options).status());
  ASSIGN_OR_RETURN(const Case test, LoadCase(options.paths.front(), options));
  const absl::StatusOr<std::string> text = printer->second(test.program);
  RETURN_IF_ERROR(AtOrigin(text.status(), test.origin));
  Print(*text);
  return kNothingNew;
}

}  // namespace lockstep::commands
