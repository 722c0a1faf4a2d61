#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace lockstep {

// The processes below one process, as /proc shows them.
struct ProcessTree {
  std::vector<pid_t> children;  // Direct ones only.
  double cpu_seconds = 0;       // Includes descendants that have ended.
  int64_t resident_bytes = 0;   // A page counts once for each process that shares it.
  std::vector<pid_t> members;
};

ProcessTree InspectDescendants(pid_t root);

// The memory that the processes hold between them. Slow, and never above `resident_bytes`.
int64_t ProportionalBytes(const ProcessTree& tree);

}  // namespace lockstep
