#pragma once

#include <string>
#include <vector>

#include "compiled/external/child_process.h"

namespace lockstep {

// Runs `script`, one of `files`, in the user's Python. Its siblings are imported by bare name. The
// environment keeps PyTorch to one thread, and its caches inside the process's folder.
Launch PythonLaunch(const std::string& python, std::vector<EmbeddedFile> files, std::string script,
                    const std::vector<std::string>& arguments);

}  // namespace lockstep
