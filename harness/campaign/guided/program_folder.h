#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/campaign/options.h"
#include "program/program.h"

namespace lockstep {

// One folder of the guided corpus: programs in wire form, which other processes may add to.
class ProgramFolder {
 public:
  // Creates it if need be. `name` may hold any characters.
  static absl::StatusOr<ProgramFolder> Open(const Options& options, const std::string& name);

  const std::string& path() const { return path_; }
  size_t size() const { return known_.size(); }

  absl::Status Add(const Program& program);

  // The programs that no earlier call gave. A file that cannot be read, perhaps because it is still
  // being written, is left for the next call.
  std::vector<Program> TakeNew();

 private:
  explicit ProgramFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::set<std::string> known_;
};

}  // namespace lockstep
