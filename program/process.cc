#include "program/process.h"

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

#include "program/process_tree.h"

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
  // getrusage counts a child only once it has been waited for.
  return finished + InspectDescendants(getpid()).cpu_seconds;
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
