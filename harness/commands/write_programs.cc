// The commands that only write program files.
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "generators/generator.h"
#include "harness/commands/commands.h"
#include "harness/commands/destination.h"
#include "harness/commands/inputs.h"
#include "program/files.h"
#include "program/io.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/console.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

std::string FileName(int64_t index) { return absl::StrFormat("%06d.txtpb", index); }

// Shards and repeats of one command may share a folder. Nothing else may be there under our names.
absl::Status CheckHoldsNoOtherPrograms(const Generator& generator, const Options& options) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListFolder(options.out));
  for (const std::filesystem::path path : paths) {
    int64_t index = 0;
    if (!absl::SimpleAtoi(path.stem().string(), &index) || path.filename() != FileName(index)) {
      continue;
    }
    ASSIGN_OR_RETURN(const GeneratedProgram generated, generator.Generate(options.seed, index));
    const absl::StatusOr<Program> there = ReadProgram(path);
    if (!there.ok() || ProgramHash(*there) != ProgramHash(generated.program)) {
      return Invalid(path.string(), " is not program ", index, " of seed ", options.seed,
                     " and profile ", generator.profile_name(), "; choose another --out");
    }
  }
  return absl::OkStatus();
}

}  // namespace

Result Generate(const Options& options) {
  ASSIGN_OR_RETURN(const Generator generator, Generator::Load(options.profile));
  RETURN_IF_ERROR(CheckHoldsNoOtherPrograms(generator, options));
  ProgressLine progress;
  int64_t written = 0;
  for (int64_t index = options.shard; index < *options.programs; index += options.shard_count) {
    if (const std::string path = options.out + "/" + FileName(index); !Exists(path)) {
      ASSIGN_OR_RETURN(const GeneratedProgram generated, generator.Generate(options.seed, index));
      RETURN_IF_ERROR(WriteProgram(generated.program, path));
    }
    progress.SetCounts(Plural(++written, "program"));
  }
  Print(absl::StrCat("Wrote ", Plural(written, "program"), " to ", options.out, ".\n"));
  return kNothingNew;
}

Result Import(const Options& options) {
  if (absl::EndsWith(options.out, ".py")) {
    return Invalid("-o names the program to write, such as model.txtpb, not a Python file");
  }
  ASSIGN_OR_RETURN(Destination destination, Destination::Open(options.out, options.paths.front()));
  ASSIGN_OR_RETURN(const Case imported, ImportFile(options.paths.front(), options));
  const Program& program = imported.program;
  RETURN_IF_ERROR(destination.Finish(program));
  destination.Tell(absl::StrCat("Wrote ", options.out, ": ", Plural(CountOps(program), "op"), ", ",
                                Plural(program.calls.size(), "call"), ".\n"));
  return kNothingNew;
}

}  // namespace lockstep::commands
