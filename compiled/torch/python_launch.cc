#include "compiled/torch/python_launch.h"

namespace lockstep {
namespace {

// Importing torch from a cold disk or a network mount is slow.
constexpr double kImportSeconds = 120;

}  // namespace

Launch PythonLaunch(const std::string& python, std::vector<EmbeddedFile> files, std::string script,
                    const std::vector<std::string>& arguments) {
  Launch launch{.argv = {python},
                .files = std::move(files),
                .script = std::move(script),
                .startup_seconds = kImportSeconds};
  launch.argv.insert(launch.argv.end(), arguments.begin(), arguments.end());
  launch.environment = {
      // Campaigns are parallel by process, and thread pools do not survive a fork.
      "OMP_NUM_THREADS=1",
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

}  // namespace lockstep
