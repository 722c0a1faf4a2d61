#include "program/stop_signal.h"

#include <chrono>

#include "program/process.h"

namespace lockstep {

// It polls, since a signal handler can wake no thread.
StopSignal::StopSignal()
    : watcher_([this](const std::stop_token& ended) {
        while (!flag_ && !ended.stop_requested()) {
          std::this_thread::sleep_for(std::chrono::milliseconds(20));
          flag_ = Interrupted() || (NowSeconds() >= deadline_ && reprieves_ == 0);
        }
      }) {}

}  // namespace lockstep
