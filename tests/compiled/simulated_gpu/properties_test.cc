#include "compiled/simulated_gpu/stand_in/properties.h"

#include <gtest/gtest.h>

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>

#include <map>
#include <string>

namespace lockstep::stand_in {
namespace {

#define FIELD(name, attribute)                                        \
  {                                                                   \
    #name, { offsetof(cudaDeviceProp, name), cudaDevAttr##attribute } \
  }

TEST(StandInTest, PropertiesLieWhereCudasHeadersPutThem) {
  const std::map<std::string, std::pair<size_t, int>> fields = {
      FIELD(sharedMemPerBlock, MaxSharedMemoryPerBlock),
      FIELD(regsPerBlock, MaxRegistersPerBlock),
      FIELD(warpSize, WarpSize),
      FIELD(maxThreadsPerBlock, MaxThreadsPerBlock),
      FIELD(maxThreadsDim[0], MaxBlockDimX),
      FIELD(maxThreadsDim[1], MaxBlockDimY),
      FIELD(maxThreadsDim[2], MaxBlockDimZ),
      FIELD(maxGridSize[0], MaxGridDimX),
      FIELD(maxGridSize[1], MaxGridDimY),
      FIELD(maxGridSize[2], MaxGridDimZ),
      FIELD(major, ComputeCapabilityMajor),
      FIELD(minor, ComputeCapabilityMinor),
      FIELD(multiProcessorCount, MultiProcessorCount),
      FIELD(memoryBusWidth, GlobalMemoryBusWidth),
      FIELD(l2CacheSize, L2CacheSize),
      FIELD(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor),
      FIELD(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor),
      FIELD(regsPerMultiprocessor, MaxRegistersPerMultiprocessor),
      FIELD(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin),
      FIELD(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor),
  };
  constexpr bool kIs13 = CUDART_VERSION >= 13000;
  EXPECT_EQ(sizeof(cudaDeviceProp), kIs13 ? kPropertiesBytesIn13 : kPropertiesBytesIn12);
  EXPECT_EQ(offsetof(cudaDeviceProp, totalGlobalMem), kMemoryBytesOffset);
  for (const Property& property : kProperties) {
    EXPECT_EQ(fields.at(property.name),
              std::pair(kIs13 ? property.offset_in_13 : property.offset_in_12, property.attribute))
        << property.name;
  }
}

}  // namespace
}  // namespace lockstep::stand_in
#endif
