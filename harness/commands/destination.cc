#include "harness/commands/destination.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/strip.h"
#include "program/files.h"
#include "program/io.h"
#include "program/status.h"
#include "reports/console.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool IsStandardOutput(const std::string& path) {
  struct stat file{};
  struct stat output{};
  return path == "-" || (stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
                         file.st_dev == output.st_dev && file.st_ino == output.st_ino);
}

}  // namespace

absl::StatusOr<Destination> Destination::Open(const std::string& path, const std::string& input) {
  if (IsFolder(path) || path.ends_with('/')) {
    return Invalid("-o names a file, such as small.txtpb, and ", path, " is a folder");
  }
  Destination destination;
  destination.path_ = path;
  std::error_code error;
  if (IsStandardOutput(path)) {
    destination.kind_ = Kind::kStandardOutput;
  } else if (fs::is_other(path, error)) {
    destination.kind_ = Kind::kStream;
    destination.stream_.open(path);
    if (!destination.stream_) return Unavailable("cannot write ", path);
  } else if (Exists(path) && !fs::is_empty(path, error)) {
    destination.needs_copy_ = fs::equivalent(path, input, error) || !ReadProgram(path).ok();
  }
  return destination;
}

absl::Status Destination::KeepACopy() {
  const std::string copy = UnusedPath(FollowLinks(path_) + ".orig");
  std::error_code error;
  if (Exists(DataFileOf(path_))) fs::copy_file(DataFileOf(path_), DataFileOf(copy), error);
  if (!error) fs::copy_file(path_, copy, error);
  if (error) return Unavailable("cannot copy ", path_, " to ", copy, ": ", error.message());
  Remark(absl::StrCat("What ", path_, " held is now in ", copy, "."));
  return absl::OkStatus();
}

absl::Status Destination::Update(const Program& program) {
  if (kind_ != Kind::kFile) return absl::OkStatus();
  if (needs_copy_) RETURN_IF_ERROR(KeepACopy());
  needs_copy_ = false;
  return WriteProgram(program, path_);
}

absl::Status Destination::Finish(const Program& program) {
  if (kind_ == Kind::kStandardOutput) Print(ProgramText(program));
  if (kind_ == Kind::kStream) {
    stream_ << ProgramText(program);
    stream_.close();
    if (!stream_) return Unavailable("cannot write ", path_);
  }
  return Update(program);
}

void Destination::Tell(const std::string& text) const {
  if (kind_ == Kind::kStandardOutput) {
    Remark(std::string(absl::StripSuffix(text, "\n")));
  } else {
    Print(text);
  }
}

}  // namespace lockstep
