#pragma once

#include <string>
#include <vector>

#include "program/status.h"

namespace lockstep::cuda {

struct LibraryQuery {
  std::string title;               // For messages, such as "NVRTC".
  std::vector<std::string> files;  // Best first.
  std::string wheel_folder;        // Its folder under nvidia/ in CUDA 12 wheels, if it has one.
  std::string remedy;
};

// The folders to try, in order. The empty string stands for the dynamic loader's own path.
std::vector<std::string> SearchFolders(const LibraryQuery& query);

// A library opened at run time. It is never unloaded: NVIDIA's libraries start threads and
// register exit handlers.
class SharedLibrary {
 public:
  static absl::StatusOr<SharedLibrary> Find(const LibraryQuery& query);
  static absl::StatusOr<SharedLibrary> Open(const std::string& file);

  // A missing symbol is left null, and reported by bound().
  template <typename Function>
  void Bind(const char* symbol, Function*& function) {
    function = reinterpret_cast<Function*>(Lookup(symbol));
  }
  absl::Status bound() const;

  const std::string& path() const { return path_; }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  void* Lookup(const char* symbol);

  void* handle_;
  std::string path_;
  std::string missing_symbol_;
};

}  // namespace lockstep::cuda
