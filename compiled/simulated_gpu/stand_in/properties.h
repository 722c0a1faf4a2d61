#pragma once

#include <array>
#include <cstddef>

// The GPU that PyTorch is shown: an H100's sizes, since Inductor's heuristics depend on them.
namespace lockstep::stand_in {

inline constexpr char kDeviceName[] = "Lockstep sim";
inline constexpr size_t kMemoryBytes = size_t{16} << 30;
inline constexpr int kSharedBytesWithOptIn = 227 << 10;

// A field of cudaDeviceProp, whose layout changed with CUDA 13. The build needs no CUDA headers, so
// the offsets stand here, and a test holds them against the headers.
struct Property {
  const char* name;
  size_t offset_in_12;
  size_t offset_in_13;
  int attribute;  // Its cudaDeviceAttr.
  int value;
};

inline constexpr size_t kPropertiesBytesIn12 = 1032;
inline constexpr size_t kPropertiesBytesIn13 = 1008;
inline constexpr size_t kMemoryBytesOffset = 288;

inline constexpr auto kProperties = std::to_array<Property>({
    {"sharedMemPerBlock", 296, 296, 8, 48 << 10},
    {"regsPerBlock", 304, 304, 12, 65536},
    {"warpSize", 308, 308, 10, 32},
    {"maxThreadsPerBlock", 320, 320, 1, 1024},
    {"maxThreadsDim[0]", 324, 324, 2, 1024},
    {"maxThreadsDim[1]", 328, 328, 3, 1024},
    {"maxThreadsDim[2]", 332, 332, 4, 64},
    {"maxGridSize[0]", 336, 336, 5, 0x7FFFFFFF},
    {"maxGridSize[1]", 340, 340, 6, 65535},
    {"maxGridSize[2]", 344, 344, 7, 65535},
    {"major", 360, 360, 75, 9},
    {"minor", 364, 364, 76, 0},
    {"multiProcessorCount", 388, 384, 16, 132},
    {"memoryBusWidth", 612, 592, 37, 5120},
    {"l2CacheSize", 616, 596, 38, 50 << 20},
    {"maxThreadsPerMultiProcessor", 624, 604, 39, 2048},
    {"sharedMemPerMultiprocessor", 640, 624, 81, 228 << 10},
    {"regsPerMultiprocessor", 648, 632, 82, 65536},
    {"sharedMemPerBlockOptin", 696, 672, 97, kSharedBytesWithOptIn},
    {"maxBlocksPerMultiProcessor", 712, 688, 106, 32},
});

}  // namespace lockstep::stand_in
