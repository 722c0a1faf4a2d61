#pragma once

#include <fstream>
#include <string>

#include "absl/status/statusor.h"
#include "program/program.h"

namespace lockstep {

// Where `-o` puts a program: a file, a stream such as a pipe, or with "-" standard output.
class Destination {
 public:
  // Refuses a folder. Like a shell, it waits here for the reader of a named pipe.
  static absl::StatusOr<Destination> Open(const std::string& path, const std::string& input);

  // Keeps a program that is not the last yet. A stream gets only the last.
  absl::Status Update(const Program& program);
  absl::Status Finish(const Program& program);

  // Prints the command's closing words, away from the program.
  void Tell(const std::string& text) const;

 private:
  enum class Kind : uint8_t { kFile, kStream, kStandardOutput };

  absl::Status KeepACopy();

  std::string path_;
  Kind kind_ = Kind::kFile;
  bool needs_copy_ = false;  // The file is the input, or no program at all.
  std::ofstream stream_;
};

}  // namespace lockstep
