#pragma once

#include <set>
#include <string>
#include <vector>

namespace lockstep {

// The in-memory form of limits.proto.
struct TorchLimit {
  std::string reason;
  std::string source;
  std::vector<std::string> uses;
  std::string before_version;
  std::vector<std::string> features;
  std::vector<std::string> any_features;
  std::vector<std::string> messages;
  std::vector<std::string> unless_messages;
  bool any_error = false;
};

const std::vector<TorchLimit>& TorchLimits();

struct TorchRun {
  std::set<std::string> uses;  // See Stage.
  std::string version;
  std::set<std::string> features;
  std::string error;  // Empty before the run.
};

// The first documented limit that applies, or null.
const TorchLimit* FindTorchLimit(const TorchRun& run);

}  // namespace lockstep
