#include "harness/process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <map>

#include "absl/strings/ascii.h"
#include "corpus/store.h"
#include "program/files.h"

namespace lockstep {
namespace {

// A signal handler can reach nothing but static storage.
std::atomic<bool>& Flag() {
  static constinit std::atomic<bool> interrupted = false;
  return interrupted;
}

void OnInterrupt(int signal_number) {
  // `timeout` signals both the process and its group, which is one request.
  constexpr double kSameRequestSeconds = 0.5;
  static constinit std::atomic<double> first = 0;
  const double now = NowSeconds();
  if (double none = 0; first.compare_exchange_strong(none, now)) {
    Flag() = true;
  } else if (now - first > kSameRequestSeconds) {
    std::signal(signal_number, SIG_DFL);
    std::raise(signal_number);
  }
}

double UsedSeconds(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
         1e-6 * (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

// getrusage counts a child only once it has been waited for.
double RunningDescendantSeconds() {
  struct Child {
    int pid;
    long ticks;
  };
  std::multimap<int, Child> children;
  for (const std::string& folder : ListFolder("/proc")) {
    if (!absl::ascii_isdigit(folder.back())) continue;
    const absl::StatusOr<std::string> stat = ReadFile(folder + "/stat");
    const size_t name_end = stat.ok() ? stat->rfind(')') : std::string::npos;
    if (name_end == std::string::npos) continue;
    int parent = 0;
    std::array<long, 4> t{};  // User and system time, its own and of the children it waited for.
    if (std::sscanf(stat->c_str() + name_end,
                    ") %*s %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld %ld", &parent, &t[0],
                    &t[1], &t[2], &t[3]) == 5) {
      children.emplace(parent, Child{std::atoi(stat->c_str()), t[0] + t[1] + t[2] + t[3]});
    }
  }
  double ticks = 0;
  for (std::vector<int> parents = {getpid()}; !parents.empty();) {
    const int parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      ticks += child.mapped().ticks;
      parents.push_back(child.mapped().pid);
    }
  }
  return ticks / sysconf(_SC_CLK_TCK);
}

}  // namespace

void CatchInterrupts() {
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal_number : {SIGINT, SIGTERM}) sigaction(signal_number, &action, nullptr);
  // Under nohup, a hang-up stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

const std::atomic<bool>& InterruptFlag() { return Flag(); }

double NowSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double CpuSeconds() {
  const double finished = UsedSeconds(RUSAGE_SELF) + UsedSeconds(RUSAGE_CHILDREN);
  return finished + RunningDescendantSeconds();
}

int CoreCount() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

const std::string& OwnPath() {
  // Read once: after a rebuild the link would name a deleted file.
  static const std::string path = [] {
    std::array<char, PATH_MAX> buffer;
    const ssize_t size = readlink("/proc/self/exe", buffer.data(), buffer.size());
    return size > 0 ? std::string(buffer.data(), size) : "lockstep";
  }();
  return path;
}

bool Succeeds(const std::vector<std::string>& argv) {
  std::vector<char*> pointers;
  for (const std::string& word : argv) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  }
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  return error == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

}  // namespace lockstep
