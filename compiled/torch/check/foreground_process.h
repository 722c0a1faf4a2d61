#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiled/external/child_process.h"

namespace lockstep {

struct Foreground {
  bool is_quiet = false;  // It gets no input, and what it prints goes to standard error.
  // It is killed once nothing in this folder has changed for the time. Empty: never.
  std::string watched_folder;
  double timeout_seconds = 0;
};

struct Ending {
  int status = 0;  // As from waitpid.
  bool timed_out = false;
};

// Unpacks the launch's files into `folder`, and runs it on this process's terminal until it ends.
// An interrupt of this process is passed on, and it does not outlive this process.
absl::StatusOr<Ending> RunInForeground(const Launch& launch, const std::string& folder,
                                       const Foreground& how);

}  // namespace lockstep
