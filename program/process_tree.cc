#include "program/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>

namespace lockstep {
namespace {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  int64_t cpu_ticks = 0;
  int64_t resident_pages = 0;
};

std::optional<Process> ReadProcess(pid_t pid) {
  const int fd = open(("/proc/" + std::to_string(pid) + "/stat").c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  std::array<char, 1024> text{};
  const ssize_t length = read(fd, text.data(), text.size() - 1);
  close(fd);
  char* cursor = length > 0 ? strrchr(text.data(), ')') : nullptr;
  if (cursor == nullptr) return std::nullopt;

  // Numbered as in proc(5): the name, in brackets, is field 2, and a letter follows it.
  std::array<int64_t, 25> field{};
  cursor += strlen(") S");
  for (size_t i = 4; i < field.size(); ++i) field[i] = strtoll(cursor, &cursor, 10);
  return Process{.pid = pid,
                 .parent = static_cast<pid_t>(field[4]),
                 .cpu_ticks = field[14] + field[15] + field[16] + field[17],
                 .resident_pages = field[24]};
}

std::vector<Process> AllProcesses() {
  std::vector<Process> processes;
  DIR* folder = opendir("/proc");
  if (folder == nullptr) return processes;
  while (const dirent* entry = readdir(folder)) {
    const pid_t pid = atoi(entry->d_name);
    if (pid <= 0) continue;
    if (const std::optional<Process> process = ReadProcess(pid)) processes.push_back(*process);
  }
  closedir(folder);
  return processes;
}

}  // namespace

ProcessTree InspectDescendants(pid_t root) {
  const std::vector<Process> processes = AllProcesses();
  const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  ProcessTree tree;
  std::vector<pid_t> parents = {root};
  for (size_t next = 0; next < parents.size() && next <= processes.size(); ++next) {
    for (const Process& process : processes) {
      if (process.parent != parents[next]) continue;
      if (next == 0) tree.children.push_back(process.pid);
      parents.push_back(process.pid);
      tree.members.push_back(process.pid);
      tree.cpu_seconds += static_cast<double>(process.cpu_ticks) / ticks_per_second;
      tree.resident_bytes += process.resident_pages * sysconf(_SC_PAGESIZE);
    }
  }
  return tree;
}

int64_t ProportionalBytes(const ProcessTree& tree) {
  int64_t kibibytes = 0;
  for (const pid_t pid : tree.members) {
    std::ifstream totals("/proc/" + std::to_string(pid) + "/smaps_rollup");
    for (std::string line; std::getline(totals, line);) {
      if (line.starts_with("Pss:"))
        kibibytes += strtoll(line.c_str() + strlen("Pss:"), nullptr, 10);
    }
  }
  return kibibytes << 10;
}

}  // namespace lockstep
