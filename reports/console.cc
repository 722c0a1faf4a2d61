#include "reports/console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "program/finding_io.h"
#include "program/process.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

bool OnTerminal() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || absl::string_view(term) != "dumb");
}

// The cursor rests at the start of the progress line, so that other output only has to clear it.
void Write(std::FILE* stream, const std::string& text) {
  flockfile(stderr);
  if (OnTerminal()) std::fputs("\x1b[K", stderr);
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  funlockfile(stderr);
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 8 ? size.ws_col : 80;
}

}  // namespace

void Print(const std::string& text) { Write(stdout, text); }

void Remark(const std::string& line) { Write(stderr, Printable(line) + "\n"); }

void GuardStandardStreams() {
  // Or the next file to be opened would take the closed stream's place.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // A handler, unlike SIG_IGN, does not pass to the processes that this one starts.
  std::signal(SIGPIPE, [](int) {});
}

bool StandardOutputIsWhole() { return std::fflush(stdout) == 0 && std::ferror(stdout) == 0; }

struct ProgressLine::State {
  void Draw() {
    const bool on_terminal = OnTerminal();
    const double start = NowSeconds();
    while (!done.WaitForNotificationWithTimeout(absl::Seconds(on_terminal ? 0.25 : 60))) {
      const absl::MutexLock lock(&mutex);
      const std::string line =
          absl::StrCat("[", Duration(NowSeconds() - start), "] ", counts,
                       activity.empty() || counts.empty() ? "" : "; ", activity);
      Write(stderr, on_terminal ? OneLine(line, TerminalWidth() - 4) + "\r" : OneLine(line) + "\n");
    }
    Write(stderr, "");
  }

  absl::Mutex mutex;
  std::string counts;
  std::string activity;
  absl::Notification done;
  std::thread thread;
};

ProgressLine::ProgressLine() : state_(std::make_unique<State>()) {
  state_->thread = std::thread([this] { state_->Draw(); });
}

ProgressLine::~ProgressLine() {
  state_->done.Notify();
  state_->thread.join();
}

void ProgressLine::SetCounts(std::string text) {
  const absl::MutexLock lock(&state_->mutex);
  state_->counts = std::move(text);
}

void ProgressLine::SetActivity(std::string text) {
  const absl::MutexLock lock(&state_->mutex);
  state_->activity = std::move(text);
}

}  // namespace lockstep
