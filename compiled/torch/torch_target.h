#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiled/external/supervision.h"
#include "compiled/target.h"

namespace lockstep {

struct TorchOptions {
  std::string target = "torch:eager";  // It must fit one of PythonTargetNames().
  std::string python = "python3";
  std::vector<std::string> preloads;  // Files that end in ".py", and modules.
  std::string device = "cpu";         // Or "gpu", "sim", or any device string of PyTorch's.
  // Runs without `clean_state` may use settings that compile faster. For fuzzing only.
  bool screen = false;
  Supervision supervision;
  // "triton" or "ptx": on `sim`, an observation's detail is then the text of its kernels.
  std::string show;
};

// As in adapters/targets.txt, where a last word in capitals stands for an argument.
std::vector<std::string> PythonTargetNames();

// A compiler in the user's Python, in a supervised worker that starts on first use. Running a
// program that PythonSource refuses is InvalidArgument. The first stage is always "eager", so one
// worker also gives PyTorch eager's result.
std::unique_ptr<Target> MakeTorchTarget(const TorchOptions& options);

}  // namespace lockstep
