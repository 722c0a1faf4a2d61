#include "harness/campaign/guided/program_folder.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "program/files.h"
#include "program/io.h"
#include "program/status.h"

namespace lockstep {
namespace {

constexpr char kDefaultRoot[] = "lockstep-guided";
constexpr size_t kLongestName = 100;

}  // namespace

absl::StatusOr<ProgramFolder> ProgramFolder::Open(const Options& options, const std::string& name) {
  std::string plain = name.substr(0, kLongestName);
  for (char& c : plain) c = absl::ascii_isalnum(c) ? c : '_';
  const std::filesystem::path root =
      options.guided_corpus.empty() ? kDefaultRoot : options.guided_corpus;
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(root / plain, error);
  if (!error) std::filesystem::create_directories(path, error);
  if (error)
    return Invalid("cannot make the guided corpus ", (root / plain).string(), ": ",
                   error.message());
  return ProgramFolder(path.string());
}

absl::Status ProgramFolder::Add(const Program& program) {
  const std::string name = absl::StrCat(absl::Hex(ProgramHash(program), absl::kZeroPad16));
  known_.insert(name);
  return WriteFileAtomically(path_ + "/" + name, SerializeProgram(program));
}

std::vector<Program> ProgramFolder::TakeNew() {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator file(path_, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename().string();
    if (!known_.contains(name)) names.insert(name);
  }
  std::vector<Program> programs;
  for (const std::string& name : names) {
    absl::StatusOr<Program> program = DeserializeProgram(ReadFile(path_ + "/" + name).value_or(""));
    if (!program.ok()) continue;
    known_.insert(name);
    programs.push_back(*std::move(program));
  }
  return programs;
}

}  // namespace lockstep
