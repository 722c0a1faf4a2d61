#include "compiled/cuda/device/nvrtc.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "compiled/cuda/device/shared_library.h"

namespace lockstep::cuda {
namespace {

// From nvrtc.h.
using Handle = void*;
constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;

// NVRTC hands out each result through a pair of functions.
struct Output {
  int (*size)(Handle, size_t*);
  int (*copy)(Handle, char*);

  std::string Bytes(Handle program) const {
    size_t length = 0;
    if (size(program, &length) != 0 || length == 0) return "";
    std::string bytes(length, '\0');
    return copy(program, bytes.data()) == 0 ? bytes : "";
  }

  std::string Text(Handle program) const {
    std::string text = Bytes(program);
    text.resize(std::strlen(text.c_str()));
    return text;
  }
};

}  // namespace

struct Nvrtc::Api {
  const char* (*error_string)(int);
  int (*create)(Handle*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy)(Handle*);
  int (*compile)(Handle, int, const char* const*);
  Output log, ptx, cubin;

  std::string path;
  int major = 0;
  int minor = 0;
  std::vector<int> architectures;
};

absl::StatusOr<Nvrtc> Nvrtc::Open() {
  ASSIGN_OR_RETURN(SharedLibrary library,
                   SharedLibrary::Find(
                       {.title = "NVRTC",
                        .files = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"},
                        .wheel_folder = "cuda_nvrtc",
                        .remedy = "Use ./run, which installs it, or `pip install "
                                  "nvidia-cuda-nvrtc`, or set LOCKSTEP_CUDA_LIBS to its folder."}));
  auto api = std::make_shared<Api>();
  int (*version)(int*, int*);
  int (*count_architectures)(int*);
  int (*list_architectures)(int*);
  library.Bind("nvrtcVersion", version);
  library.Bind("nvrtcGetNumSupportedArchs", count_architectures);
  library.Bind("nvrtcGetSupportedArchs", list_architectures);
  library.Bind("nvrtcGetErrorString", api->error_string);
  library.Bind("nvrtcCreateProgram", api->create);
  library.Bind("nvrtcDestroyProgram", api->destroy);
  library.Bind("nvrtcCompileProgram", api->compile);
  library.Bind("nvrtcGetProgramLogSize", api->log.size);
  library.Bind("nvrtcGetProgramLog", api->log.copy);
  library.Bind("nvrtcGetPTXSize", api->ptx.size);
  library.Bind("nvrtcGetPTX", api->ptx.copy);
  library.Bind("nvrtcGetCUBINSize", api->cubin.size);
  library.Bind("nvrtcGetCUBIN", api->cubin.copy);
  RETURN_IF_ERROR(library.bound());

  api->path = library.path();
  int count = 0;
  if (version(&api->major, &api->minor) != 0 || count_architectures(&count) != 0) {
    return Unavailable(api->path, " does not report its version");
  }
  api->architectures.resize(count);
  list_architectures(api->architectures.data());

  // NVRTC opens its builtins by bare name, which fails in a folder that the loader does not
  // search unless they are already loaded. If they are elsewhere, NVRTC may still find them.
  const std::string folder = api->path.substr(0, api->path.rfind('/') + 1);
  SharedLibrary::Open(absl::StrCat(folder, "libnvrtc-builtins.so.", api->major, ".", api->minor))
      .IgnoreError();
  return Nvrtc(std::move(api));
}

absl::StatusOr<CompiledCode> Nvrtc::Compile(const std::string& source,
                                            const CompileOptions& options) const {
  Handle program = nullptr;
  if (int result = api_->create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr)) {
    return Unavailable("nvrtcCreateProgram: ", api_->error_string(result));
  }
  const absl::Cleanup destroy = [&] { api_->destroy(&program); };

  const std::string target =
      absl::StrCat("--gpu-architecture=", options.cubin ? "sm_" : "compute_", options.architecture);
  std::vector<const char*> flags = {target.c_str(), "--std=c++17", "--disable-warnings"};
  if (!options.fuse_multiply_add) flags.push_back("--fmad=false");
  const std::pair version(api_->major, api_->minor);
  // Leaves out textures and the device runtime, whose declarations are slow to parse.
  if (version >= std::pair(12, 4)) flags.push_back("--minimal");
  if (options.fast_compile && version >= std::pair(13, 0)) flags.push_back("--Ofast-compile=mid");
  // With a driver present, NVRTC would otherwise keep every fuzzed kernel in the user's cache.
  if (version >= std::pair(12, 9)) flags.push_back("--no-cache");

  if (int result = api_->compile(program, flags.size(), flags.data())) {
    const std::string log = api_->log.Text(program);
    if (result == kCompilationFailed) return Internal("NVRTC rejected the source:\n", log);
    return Unavailable("NVRTC ", Version(), " (", Path(), ") failed with ",
                       api_->error_string(result),
                       result == kInvalidOption ? "; it may be too old or too new: " : ": ", log);
  }
  CompiledCode code{.ptx = api_->ptx.Text(program)};
  if (options.cubin) code.cubin = api_->cubin.Bytes(program);
  if (code.ptx.empty() || (options.cubin && code.cubin.empty())) {
    return Unavailable("NVRTC ", Version(), " compiled the source but returned no code");
  }
  return code;
}

std::string Nvrtc::Version() const { return absl::StrCat(api_->major, ".", api_->minor); }

int Nvrtc::MajorVersion() const { return api_->major; }

std::string Nvrtc::Path() const { return api_->path; }

int Nvrtc::NewestArchitecture(int limit) const {
  int newest = 0;
  for (int architecture : api_->architectures) {
    if (architecture <= limit) newest = std::max(newest, architecture);
  }
  return newest;
}

}  // namespace lockstep::cuda
