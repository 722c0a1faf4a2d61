#include "harness/commands/inputs.h"

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiled/torch/importer/importer.h"
#include "corpus/output_folder.h"
#include "corpus/store.h"
#include "program/files.h"
#include "program/io.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool HoldsOneProgram(const fs::path& folder) {
  std::error_code error;
  return IsFindingFolder(folder) ||
         (fs::exists(folder / kProgramFile, error) && fs::exists(folder / kReproducerFile, error));
}

// Importing runs a file, so a folder's other scripts must be left alone.
bool DefinesCalls(const fs::path& path, const Options& options) {
  const absl::StatusOr<std::string> source = ReadFile(path);
  if (!source.ok()) return true;  // Importing it will name the cause.
  const std::string text = "\n" + *source;
  return absl::StrContains(text, absl::StrCat("\ndef ", options.calls, "(")) ||
         absl::StrContains(text, absl::StrCat("\n", options.calls, " = "));
}

bool IsProgramFile(const fs::path& path, const Options& options) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (path.extension() == ".py") return DefinesCalls(path, options);
  return (extension == ".txtpb" || extension == ".textproto" || extension == ".pbtxt" ||
          extension == ".json") &&
         path.filename() != "expected_failures.txtpb";
}

// The files under a folder.
struct Tree {
  std::vector<std::string> programs;
  std::vector<std::string> others;
  std::set<fs::path> visited;  // Links can make a loop.
};

absl::Status Collect(const fs::path& folder, const Options& options, Tree& tree) {
  std::error_code error;
  if (!tree.visited.insert(fs::canonical(folder, error)).second) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                   ListFolder(IsOutputFolder(folder) ? folder / "findings" : folder));
  for (const std::string& path : paths) {
    if (IsFolder(path) && !HoldsOneProgram(path)) {
      RETURN_IF_ERROR(Collect(path, options, tree));
    } else if (IsFolder(path) || IsProgramFile(path, options)) {
      tree.programs.push_back(path);
    } else if (!path.ends_with(".data")) {
      tree.others.push_back(path);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ProgramsUnder(const std::string& root,
                                                       const Options& options) {
  Tree tree;
  RETURN_IF_ERROR(Collect(root, options, tree));
  if (!tree.others.empty()) {
    Remark(absl::StrCat("Left out ", Plural(tree.others.size(), "file"), " under ", root,
                        " for being no program, such as ", tree.others.front(), "."));
  }
  if (tree.programs.empty() && !IsOutputFolder(root)) {
    return Invalid("there are no programs in ", root);
  }
  return std::move(tree.programs);
}

}  // namespace

absl::StatusOr<Case> ImportFile(const std::string& path, const Options& options) {
  ASSIGN_OR_RETURN(ImportedProgram imported, ImportProgram({.file = path,
                                                            .python = PythonOf(options),
                                                            .entry = options.entry,
                                                            .calls = options.calls}));
  for (const std::string& note : imported.notes) Remark(note);
  return Case{path, path, std::move(imported.program), std::nullopt, "torch:" + imported.mode};
}

absl::StatusOr<Case> LoadCase(const std::string& path, const Options& options) {
  if (absl::EndsWith(path, ".py")) return ImportFile(path, options);
  Case loaded{.name = path, .origin = path};
  if (IsFolder(path)) {
    if (!HoldsOneProgram(path)) return Invalid(path, " is a folder, but not that of one finding");
    loaded.origin = fs::path(path) / kProgramFile;
    if (IsFindingFolder(path)) {
      ASSIGN_OR_RETURN(const StoredFinding stored, ReadFindingFolder(path));
      if (!stored.finding.has_program()) {
        return Invalid(path, " has no program. This shows it again: ", stored.finding.rerun);
      }
      loaded.finding = stored.finding;
      loaded.usual_target = stored.finding.target.name;
    }
  }
  ASSIGN_OR_RETURN(loaded.program, ReadProgram(loaded.origin));
  return loaded;
}

absl::StatusOr<std::vector<Case>> LoadCases(const Options& options, bool short_names,
                                            std::vector<std::string>* python_files) {
  std::vector<Case> cases;
  std::set<std::string> loaded_paths;
  std::set<std::string> names;
  for (const std::string& root : options.paths) {
    const bool is_tree = IsFolder(root) && !HoldsOneProgram(root);
    std::vector<std::string> paths = {root};
    if (is_tree) {
      ASSIGN_OR_RETURN(paths, ProgramsUnder(root, options));
    }
    for (const std::string& path : paths) {
      if (!loaded_paths.insert(path).second) continue;
      if (python_files != nullptr && path.ends_with(".py")) {
        python_files->push_back(path);
        continue;
      }
      ASSIGN_OR_RETURN(Case loaded, LoadCase(path, options));
      fs::path name = is_tree ? fs::path(path).lexically_relative(root) : fs::path(path).filename();
      if (loaded.finding && loaded.finding->status == FindingStatus::kKnown) {
        name = "entries/" + loaded.finding->id;
      }
      if (short_names && !name.empty() && names.insert(name.replace_extension()).second) {
        loaded.name = name;
      }
      cases.push_back(std::move(loaded));
    }
  }
  return cases;
}

}  // namespace lockstep
