#include "program/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "program/status.h"

namespace lockstep {
namespace {

std::string LastError() { return std::generic_category().message(errno); }

bool WriteAll(int fd, absl::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(fd, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(written);
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return Invalid("cannot read ", path, ": ", LastError());
  const absl::Cleanup closer = [fd] { close(fd); };
  const auto too_large = [&] {
    return Invalid(path, ": the file is larger than the limit of ", max_bytes >> 20, " MiB");
  };

  std::string contents;
  if (struct stat info{}; fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) {
    if (info.st_size > max_bytes) return too_large();
    contents.reserve(info.st_size);
  }
  std::array<char, 1 << 16> buffer;
  while (true) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return Invalid("cannot read ", path, ": ", LastError());
    if (count > 0) contents.append(buffer.data(), count);
    if (contents.size() > max_bytes) return too_large();
  }
}

absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents) {
  const auto failed = [&] { return Unavailable("cannot write ", path, ": ", LastError()); };
  std::error_code error;

  // Renaming over /dev/stdout or a pipe would replace it.
  if (std::filesystem::is_other(path, error)) {
    const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (fd < 0) return failed();
    const absl::Cleanup closer = [fd] { close(fd); };
    return WriteAll(fd, contents) ? absl::OkStatus() : failed();
  }

  const std::filesystem::path target = FollowLinks(path);
  if (target.has_parent_path()) {
    std::filesystem::create_directories(target.parent_path(), error);
    if (error) {
      return Unavailable("cannot create ", target.parent_path().string(), ": ", error.message());
    }
  }
  const std::string temporary =
      target.parent_path() / absl::StrCat(".", target.filename().string(), ".", gettid(), ".tmp");
  const int fd = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (fd < 0) return failed();
  const absl::Cleanup closer = [fd] { close(fd); };
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(fd, old.st_mode & ACCESSPERMS);
  if (WriteAll(fd, contents) && fdatasync(fd) == 0 &&
      rename(temporary.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  const absl::Status status = failed();
  unlink(temporary.c_str());
  return status;
}

bool Exists(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

bool IsFolder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

std::string FollowLinks(const std::string& path) {
  constexpr int kMaxLinks = 40;  // As in the kernel.
  std::filesystem::path end(path);
  std::error_code error;
  for (int links = 0; links < kMaxLinks && std::filesystem::is_symlink(end, error); ++links) {
    end = end.parent_path() / std::filesystem::read_symlink(end, error);
  }
  return end;
}

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  // Going through "." needs the right to enter the folder, without which its names are of no use.
  for (std::filesystem::directory_iterator it(folder + "/.", error), end; !error && it != end;
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (!name.starts_with('.')) paths.push_back(std::filesystem::path(folder) / name);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return Invalid("cannot read the folder ", folder, ": ", error.message());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::string UnusedPath(const std::string& path) {
  std::string unused = path;
  for (int number = 2; Exists(unused); ++number) unused = absl::StrCat(path, "-", number);
  return unused;
}

}  // namespace lockstep
