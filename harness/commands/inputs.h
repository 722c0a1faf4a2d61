#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "corpus/suite.h"
#include "harness/campaign/options.h"

// From the paths on a command line to programs.
namespace lockstep {

// A program file, a Python file to import, or the folder of a finding.
absl::StatusOr<Case> LoadCase(const std::string& path, const Options& options);

// Those, and the ones under any other folder. An output folder gives its findings. With
// `short_names`, a case under a folder is named from there down, without its extension. With
// `python_files`, those are listed there and not imported.
absl::StatusOr<std::vector<Case>> LoadCases(const Options& options, bool short_names,
                                            std::vector<std::string>* python_files = nullptr);

// Imports a Python file, and prints the importer's notes.
absl::StatusOr<Case> ImportFile(const std::string& path, const Options& options);

}  // namespace lockstep
