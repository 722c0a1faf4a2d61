#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "program/limits.h"

namespace lockstep {

// A missing, unreadable or oversized file is the user's input at fault: InvalidArgument.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes = kMaxFileBytes);

// Readers see the old file or the new one, whenever the process dies. Creates missing folders.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents);

}  // namespace lockstep
