#pragma once

#include <memory>
#include <string>

#include "program/status.h"

namespace lockstep::cuda {

struct CompileOptions {
  // Compute capability times ten.
  int architecture = 90;
  // Also assemble the PTX, which a driver older than NVRTC could not do. Doubles the time.
  bool cubin = false;
  // Let NVRTC contract a * b + c into one rounding, as it does by default.
  bool fuse_multiply_add = true;
  // --Ofast-compile=mid: quicker to compile, a little slower to run. Ignored before NVRTC 13.
  bool fast_compile = false;
};

struct CompiledCode {
  std::string ptx;
  std::string cubin;  // Empty unless asked for.
};

// NVIDIA's run-time compiler. It needs no GPU, and has no standard headers.
class Nvrtc {
 public:
  // Fails with kUnavailable, saying where it looked and how to install NVRTC.
  static absl::StatusOr<Nvrtc> Open();

  // Compiles CUDA C++17. Source that does not compile gives kInternal with the compiler's log.
  absl::StatusOr<CompiledCode> Compile(const std::string& source,
                                       const CompileOptions& options = {}) const;

  // Such as "13.0".
  std::string Version() const;
  int MajorVersion() const;
  std::string Path() const;
  // The newest architecture that NVRTC knows, of those not above `limit`; 0 if there is none.
  int NewestArchitecture(int limit) const;

 private:
  struct Api;
  explicit Nvrtc(std::shared_ptr<const Api> api) : api_(std::move(api)) {}

  std::shared_ptr<const Api> api_;
};

}  // namespace lockstep::cuda
