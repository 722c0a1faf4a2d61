#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace lockstep {

// "; did you mean 'x'?" for the known name closest to `word`, or "" if none is close.
std::string DidYouMean(absl::string_view word, const std::vector<std::string>& known);

}  // namespace lockstep
