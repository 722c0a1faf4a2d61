#pragma once

#include <string>
#include <vector>

#include "compiled/external/child_process.h"

namespace lockstep {

// The text of a file of python/lockstep/, such as "script_helpers.py".
absl::string_view PythonPackageFile(const std::string& path);

// Unpacks our package, and calls `main` of one of its modules, such as "worker.main", in the user's
// Python and the user's environment.
Launch PackageLaunch(const std::string& python, const std::string& module,
                     const std::vector<std::string>& arguments);

// The same, in an environment that keeps PyTorch to one thread and to exact float32.
Launch PythonLaunch(const std::string& python, const std::string& module,
                    const std::vector<std::string>& arguments);

// LOCKSTEP_PYTHON; else the first to have torch of the Python installed beside this binary,
// python3, and the one that `./run` sets up; else python3.
const std::string& DefaultPython();

}  // namespace lockstep
