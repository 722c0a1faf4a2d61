#pragma once

#include <string>

#include "absl/status/status.h"

namespace lockstep {

// `text`, in the text format, with the comments of `old`. A top-level field that both have stays as
// `old` spells it. The comments of one that has changed or gone stay where it was.
std::string WithCommentsOf(const std::string& old, const std::string& text);

// Writes a file that people may have commented on. Leaves it alone if nothing changes.
absl::Status RewriteKeepingComments(const std::string& path, const std::string& text);

}  // namespace lockstep
