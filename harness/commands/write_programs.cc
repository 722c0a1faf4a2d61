// The commands that only write program files.
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "generators/generator.h"
#include "harness/commands/commands.h"
#include "harness/commands/inputs.h"
#include "program/io.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/console.h"
#include "reports/wording.h"

namespace lockstep::commands {

Result Generate(const Options& options) {
  ASSIGN_OR_RETURN(const Generator generator, Generator::Load(options.profile));
  ProgressLine progress;
  int64_t written = 0;
  for (int64_t index = options.shard; index < *options.programs; index += options.shard_count) {
    ASSIGN_OR_RETURN(const GeneratedProgram generated, generator.Generate(options.seed, index));
    RETURN_IF_ERROR(
        WriteProgram(generated.program, absl::StrFormat("%s/%06d.txtpb", options.out, index)));
    progress.SetCounts(Plural(++written, "program"));
  }
  Print(absl::StrCat("Wrote ", Plural(written, "program"), " to ", options.out, ".\n"));
  return kNothingNew;
}

Result Import(const Options& options) {
  if (absl::EndsWith(options.out, ".py")) {
    return Invalid("-o names the program to write, such as model.txtpb, not a Python file");
  }
  ASSIGN_OR_RETURN(const Case imported, ImportFile(options.paths.front(), options));
  const Program& program = imported.program;
  RETURN_IF_ERROR(WriteProgram(program, options.out));
  Print(absl::StrCat("Wrote ", options.out, ": ", Plural(CountOps(program), "op"), ", ",
                     Plural(program.calls.size(), "call"), ".\n"));
  return kNothingNew;
}

}  // namespace lockstep::commands
