#pragma once

#include <atomic>
#include <cmath>
#include <thread>

namespace lockstep {

// A flag for the reference and the workers to watch. Ctrl-C raises it, and so does a deadline.
class StopSignal {
 public:
  // While one of these lives, the deadline waits. Ctrl-C does not.
  class Reprieve {
   public:
    explicit Reprieve(StopSignal& signal) : signal_(signal) { ++signal_.reprieves_; }
    Reprieve(const Reprieve&) = delete;
    Reprieve& operator=(const Reprieve&) = delete;
    ~Reprieve() { --signal_.reprieves_; }

   private:
    StopSignal& signal_;
  };

  StopSignal();

  const std::atomic<bool>& flag() const { return flag_; }
  // On the clock of NowSeconds.
  void SetDeadline(double moment) { deadline_ = moment; }

 private:
  std::atomic<bool> flag_ = false;
  std::atomic<double> deadline_ = INFINITY;
  std::atomic<int> reprieves_ = 0;
  std::jthread watcher_;
};

}  // namespace lockstep
