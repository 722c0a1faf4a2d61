#include "compiled/simulated_gpu/provide.h"

#include "program/process.h"

namespace lockstep {

std::vector<EmbeddedFile> StandInFiles();

void ProvideSimulatedGpu(Launch& launch) {
  launch.files.push_back({"lockstep/simulated_gpu/libcuda.hex", StandInFiles().front().text});
  launch.environment.push_back("LOCKSTEP_BINARY=" + OwnPath());
}

}  // namespace lockstep
