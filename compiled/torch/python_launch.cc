#include "compiled/torch/python_launch.h"

#include <algorithm>
#include <cassert>
#include <cstdlib>

#include "program/process.h"

namespace lockstep {

std::vector<EmbeddedFile> PythonPackageFiles();

namespace {

// Importing torch from a cold disk or a network mount is slow.
constexpr double kImportSeconds = 120;

}  // namespace

absl::string_view PythonPackageFile(const std::string& path) {
  const std::vector<EmbeddedFile> files = PythonPackageFiles();
  const auto file = std::find_if(files.begin(), files.end(), [&](const EmbeddedFile& candidate) {
    return candidate.path == "lockstep/" + path;
  });
  assert(file != files.end());
  return file->text;
}

Launch PackageLaunch(const std::string& python, const std::string& module,
                     const std::vector<std::string>& arguments) {
  Launch launch{.argv = {python, module},
                .files = PythonPackageFiles(),
                .script = "lockstep/launch.py",
                .startup_seconds = kImportSeconds};
  launch.argv.insert(launch.argv.end(), arguments.begin(), arguments.end());
  return launch;
}

Launch PythonLaunch(const std::string& python, const std::string& module,
                    const std::vector<std::string>& arguments) {
  Launch launch = PackageLaunch(python, module, arguments);
  launch.environment = {
      // Campaigns are parallel by process, and thread pools do not survive a fork.
      "OMP_NUM_THREADS=1",
      "OMP_WAIT_POLICY=PASSIVE",  // For a program that asks for threads, on busy cores.
      "MKL_NUM_THREADS=1",
      "OPENBLAS_NUM_THREADS=1",
      "TORCHINDUCTOR_COMPILE_THREADS=1",
      // Asks whether there is a GPU without starting CUDA, which does not survive one either.
      "PYTORCH_NVML_BASED_CUDA_CHECK=1",
      // TF32 would round float32 products to 10 bits.
      "NVIDIA_TF32_OVERRIDE=0",
      "TORCHDYNAMO_SUPPRESS_ERRORS=",
      "PYTHONHASHSEED=0",
  };
  return launch;
}

const std::string& DefaultPython() {
  static const std::string python = []() -> std::string {
    const char* named = std::getenv("LOCKSTEP_PYTHON");
    if (named != nullptr && *named != '\0') return named;
    const std::string folder = OwnPath().substr(0, OwnPath().rfind('/'));
    const std::string above = folder.substr(0, folder.rfind('/'));
    for (const std::string& candidate :
         {folder + "/python3", std::string("python3"), above + "/.deps/torch/bin/python"}) {
      // Importing torch would take seconds.
      if (Succeeds(
              {candidate, "-c",
               "import importlib.util as u; raise SystemExit(not u.find_spec('torch').origin)"})) {
        return candidate;
      }
    }
    return "python3";
  }();
  return python;
}

}  // namespace lockstep
