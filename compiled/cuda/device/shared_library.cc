#include "compiled/cuda/device/shared_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace lockstep::cuda {
namespace {

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Three levels reach the checkout from build/tests/.
std::vector<std::string> FoldersAboveExecutable() {
  std::string path(PATH_MAX, '\0');
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  path.resize(length < 0 ? 0 : length);
  std::vector<std::string> folders;
  while (folders.size() < 3 && path.find('/', 1) != std::string::npos) {
    path.resize(path.rfind('/'));
    folders.push_back(path);
  }
  return folders;
}

// Where pip may have put NVIDIA's wheels for a checkout or an environment in `folder`.
std::vector<std::string> WheelFolders(const std::string& folder) {
  std::vector<std::string> folders = {folder + "/.deps/cuda/nvidia/"};
  glob_t found{};
  const std::string literal =
      absl::StrReplaceAll(folder, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
  if (glob((literal + "/lib/python3*/*-packages/nvidia/").c_str(), 0, nullptr, &found) == 0) {
    folders.insert(folders.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  folders.push_back(folder + "/nvidia/");
  return folders;
}

}  // namespace

std::vector<std::string> SearchFolders(const LibraryQuery& query) {
  std::vector<std::string> folders =
      absl::StrSplit(Environment("LOCKSTEP_CUDA_LIBS"), ':', absl::SkipEmpty());
  folders.emplace_back();
  if (query.wheel_folder.empty()) return folders;  // The driver is in neither toolkits nor wheels.

  for (const std::string& toolkit :
       {Environment("CUDA_HOME"), Environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    folders.push_back(toolkit + "/lib64");
    folders.push_back(toolkit + "/lib");
  }
  for (const std::string& above : FoldersAboveExecutable()) {
    for (const std::string& wheels : WheelFolders(above)) {
      folders.push_back(absl::StrCat(wheels, "cu13/lib"));
      folders.push_back(absl::StrCat(wheels, query.wheel_folder, "/lib"));
    }
  }
  return folders;
}

absl::StatusOr<SharedLibrary> SharedLibrary::Find(const LibraryQuery& query) {
  std::string broken;
  for (const std::string& folder : SearchFolders(query)) {
    for (const std::string& file : query.files) {
      const std::string path = folder.empty() ? file : absl::StrCat(folder, "/", file);
      absl::StatusOr<SharedLibrary> library = Open(path);
      if (library.ok()) return library;
      if (broken.empty() && !folder.empty() && access(path.c_str(), F_OK) == 0) {
        broken = absl::StrCat(" One is there but does not load: ", library.status().message(), ".");
      }
    }
  }
  const std::string given = Environment("LOCKSTEP_CUDA_LIBS");
  return Unavailable(
      query.title, " was not found. Looked for ", absl::StrJoin(query.files, ", "),
      " in LOCKSTEP_CUDA_LIBS (", given.empty() ? "not set" : given, ") and on the loader's path",
      query.wheel_folder.empty()
          ? "."
          : ", then under CUDA_HOME, CUDA_PATH, /usr/local/cuda, .deps/cuda and site-packages.",
      broken, " ", query.remedy);
}

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& file) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return Unavailable(dlerror());
  link_map* map = nullptr;
  return SharedLibrary(handle, dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : file);
}

void* SharedLibrary::Lookup(const char* symbol) {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr && missing_symbol_.empty()) missing_symbol_ = symbol;
  return address;
}

absl::Status SharedLibrary::bound() const {
  if (missing_symbol_.empty()) return absl::OkStatus();
  return Unavailable(path_, " has no ", missing_symbol_, "; Lockstep needs CUDA 12 or newer");
}

}  // namespace lockstep::cuda
