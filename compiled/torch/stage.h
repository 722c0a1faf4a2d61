#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// The in-memory form of stage.proto: a compiler that is driven from Python, as source.
namespace lockstep {

// One way to run a program. By default, PyTorch eager.
struct Stage {
  std::string name = "eager";
  // Statements that turn `f` into `compiled`. $SHAPES stands for export's dynamic shapes.
  std::vector<std::string> build = {"compiled = f"};
  std::set<std::string> uses = {"eager"};  // As limits.txtpb names the machinery.
  std::vector<std::string> imports;
  std::vector<std::string> prologue;  // Blocks of source, before the program's.
  std::vector<std::string> helpers;   // After them.
  std::string backward_context;       // An expression for `with`, or empty.
  bool takes_options = false;
  bool needs_module = false;
  bool forward_only = false;
  bool copies_results = false;  // It promises no strides and no aliasing.
  bool forks = false;
};

struct Adapter {
  std::vector<Stage> stages;  // The first is eager.
  std::string torch_version;
  bool has_user_files = false;
};

absl::StatusOr<Adapter> ParseAdapter(const std::string& json);

}  // namespace lockstep
