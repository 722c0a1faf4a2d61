#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/limits.h"

namespace lockstep {

// A missing, unreadable or oversized file is the user's input at fault: InvalidArgument.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t max_bytes = kMaxFileBytes);

// Readers see the old file or the new one, whenever the process dies. Creates missing folders,
// writes through a link, and keeps the old file's mode.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents);

bool Exists(const std::string& path);
bool IsFolder(const std::string& path);

// Where a chain of links ends, whether or not anything is there.
std::string FollowLinks(const std::string& path);

// The paths of what is in a folder, sorted, without hidden names. A folder that does not exist has
// none; one that cannot be read is InvalidArgument.
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& folder);

// The first of PATH, PATH-2, PATH-3 and so on that nothing has.
std::string UnusedPath(const std::string& path);

}  // namespace lockstep
