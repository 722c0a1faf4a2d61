#pragma once

#include <atomic>
#include <string>
#include <vector>

// This process, as the system sees it.
namespace lockstep {

// From now on the first SIGINT, SIGTERM or SIGHUP only sets the flag; another ends the process.
void CatchInterrupts();
const std::atomic<bool>& InterruptFlag();
inline bool Interrupted() { return InterruptFlag().load(); }

// On a clock that never jumps.
double NowSeconds();

// Of this process and all its descendants, running or waited for.
double CpuSeconds();

// The cores that this process may use.
int CoreCount();

const std::string& OwnPath();

// Runs a command without input or output, and says whether it exited with 0.
bool Succeeds(const std::vector<std::string>& argv);

}  // namespace lockstep
