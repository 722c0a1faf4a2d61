#pragma once

#include <iosfwd>

#include "absl/status/status.h"

namespace lockstep::cuda {

// Runs launches for python/lockstep/simulated_gpu/ until `in` ends. A message is a line of JSON,
// followed by as many runs of bytes as its "sizes" lists.
//
//   request  {"kernel", "grid": [x, y, z], "threads", "shared", "sizes",
//             "arguments": [{"bytes", "bits", "buffer" if a pointer}]}, the PTX, each buffer
//   reply    {"note", "changed": [buffer], "sizes"}, each changed buffer
//            or {"fault", "sizes": []}, or {"unsupported", "sizes": []}
absl::Status ServeLaunches(std::istream& in, std::ostream& out);

}  // namespace lockstep::cuda
