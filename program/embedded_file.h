#pragma once

#include <vector>

namespace lockstep {

// A data file compiled into the binary by `lockstep_embed` in CMake.
struct EmbeddedFile {
  const char* path;
  const char* text;
};

}  // namespace lockstep
