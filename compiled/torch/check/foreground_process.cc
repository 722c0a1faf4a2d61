#include "compiled/torch/check/foreground_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>
#include <utility>

#include "program/files.h"
#include "program/process.h"
#include "program/status.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr auto kPollPeriod = std::chrono::milliseconds(20);
// Ctrl-C reaches both processes, so it is passed on only if the script seems not to have heard.
constexpr double kPassOnSeconds = 2;
constexpr double kKillSeconds = 15;

[[noreturn]] void Become(std::vector<std::string> words, std::vector<std::string> environment,
                         bool is_quiet) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGXFSZ, SIG_DFL);
  if (is_quiet) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  for (std::string& entry : environment) putenv(entry.data());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv.front(), argv.data());
  _exit(127);
}

bool HasStalled(const Foreground& how, double startup_seconds, double start) {
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(how.watched_folder, error);
  const std::chrono::duration<double> idle = fs::file_time_type::clock::now() - changed;
  return !error && idle.count() > how.timeout_seconds && NowSeconds() - start > startup_seconds;
}

}  // namespace

absl::StatusOr<Ending> RunInForeground(const Launch& launch, const std::string& folder,
                                       const Foreground& how) {
  for (const EmbeddedFile& file : launch.files) {
    RETURN_IF_ERROR(WriteFileAtomically(absl::StrCat(folder, "/", file.path), file.text));
  }
  std::vector<std::string> words = launch.argv;
  words.insert(words.begin() + 1, absl::StrCat(folder, "/", launch.script));
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid == 0) Become(words, launch.environment, how.is_quiet);
  if (pid < 0) {
    return Unavailable("cannot start ", words.front(), ": ",
                       std::generic_category().message(errno));
  }

  Ending ending;
  const double start = NowSeconds();
  double calm_until = start;
  bool is_passed_on = false;
  while (waitpid(pid, &ending.status, WNOHANG) == 0) {
    std::this_thread::sleep_for(kPollPeriod);
    if (!Interrupted()) calm_until = NowSeconds();
    const double waited = NowSeconds() - calm_until;
    if (waited > kPassOnSeconds && !std::exchange(is_passed_on, true)) kill(pid, SIGINT);
    ending.timed_out = ending.timed_out || HasStalled(how, launch.startup_seconds, start);
    if (waited > kKillSeconds || ending.timed_out) kill(pid, SIGKILL);
  }
  return ending;
}

}  // namespace lockstep
