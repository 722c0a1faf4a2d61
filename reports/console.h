#pragma once

#include <memory>
#include <string>

namespace lockstep {

// Results go to standard output, and remarks to standard error. Both wipe the progress line first.
void Print(const std::string& text);
void Remark(const std::string& line);

// Makes a write to a closed standard output or pipe fail like any other. Call it first.
void GuardStandardStreams();
// Whether all that was printed has arrived.
bool StandardOutputIsWhole();

// A line at the foot of a terminal, with the time since it was made. Elsewhere it prints a line a
// minute, so that a CI log shows life. Safe to share between threads.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();

  void SetCounts(std::string text);
  // What is going on besides, such as a shrink; empty for nothing.
  void SetActivity(std::string text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
