#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/device/device.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda {

using ::lockstep::testing::FailsWith;

template <typename T>
T OrDie(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  ADD_FAILURE() << result.status();
  std::abort();
}

inline std::unique_ptr<Module> Build(Device& device, const std::string& source,
                                     bool fast_compile = false) {
  CompileOptions options = device.compile_options();
  options.fast_compile = fast_compile;
  const std::string prelude = "#define KERNEL extern \"C\" __global__ void\n";
  return OrDie(device.Load(OrDie(OrDie(Nvrtc::Open()).Compile(prelude + source, options))));
}

template <typename T>
Buffer Put(Device& device, const std::vector<T>& values) {
  Buffer buffer = OrDie(device.Allocate(values.size() * sizeof(T)));
  EXPECT_OK(device.Upload(buffer.pointer(), values.data(), buffer.bytes()));
  return buffer;
}

template <typename T>
std::vector<T> Get(Device& device, const Buffer& buffer) {
  std::vector<T> values(buffer.bytes() / sizeof(T));
  EXPECT_OK(device.Download(values.data(), buffer.pointer(), buffer.bytes()));
  return values;
}

inline KernelArg Arg(const Buffer& buffer) { return KernelArg::Of(buffer.pointer()); }
inline KernelArg Arg(int value) { return KernelArg::Of(value); }

inline absl::Status Launch(Device& device, const Module& module, const std::string& kernel,
                           uint32_t blocks, uint32_t threads, const std::vector<KernelArg>& args) {
  return device.Launch(module, kernel, {.grid = {blocks}, .block = {threads}}, args);
}

// Tests that need a GPU skip without one, unless LOCKSTEP_REQUIRE_GPU is set.
class DeviceFixture : public ::testing::Test {
 protected:
  void Open(const std::string& name) {
    absl::StatusOr<std::unique_ptr<Device>> opened = OpenDevice(name);
    if (!opened.ok() && std::getenv("LOCKSTEP_REQUIRE_GPU") == nullptr) GTEST_SKIP() << "no GPU";
    ASSERT_OK(opened);
    device_ = *std::move(opened);
  }

  Device& device() { return *device_; }

 private:
  std::unique_ptr<Device> device_;
};

// Checks a device against known values.
class EachDevice : public DeviceFixture, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { Open(GetParam()); }
};

// Checks `sim` against device(), the GPU.
class SimAgainstGpu : public DeviceFixture {
 protected:
  void SetUp() override { Open("gpu"); }
  Device& sim() { return *sim_; }

 private:
  std::unique_ptr<Device> sim_ = OrDie(OpenDevice("sim"));
};

}  // namespace lockstep::cuda
