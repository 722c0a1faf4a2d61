#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiled/registry.h"

namespace lockstep {

// How far a campaign takes its programs, on a target that has a graph tier.
enum class Tier : uint8_t { kBoth, kGraph, kFull };

// The command line, parsed. docs/commands.md explains each option.
struct Options {
  std::vector<std::string> paths;
  std::string out;  // --out, or -o.

  std::string target;  // Empty if not given, which means the default target.
  std::vector<std::string> pythons;
  std::vector<std::string> preloads;
  std::string device;
  std::string inject;
  std::string stage;
  double timeout_seconds = 300;
  int64_t memory_limit_mib = 6144;
  int jobs = 1;

  std::string profile = "default";
  uint64_t seed = 1;
  std::optional<int64_t> programs;
  std::vector<int64_t> programs_by_target;  // If --programs is a list; `programs` is its first.
  std::optional<double> seconds;
  int shard = 0;
  int shard_count = 1;
  Tier tier = Tier::kBoth;
  bool guided = false;
  std::string guided_corpus;

  std::string corpus;
  bool strict = false;
  bool no_shrink = false;
  bool no_grouping = false;
  double shrink_seconds = 300;
  std::optional<int> max_findings;

  bool ops = false;
  std::vector<std::string> filters;
  std::string expected;
  std::string write_expected;

  std::vector<std::string> script_arguments;
  std::optional<int64_t> max_calls;

  std::string show_as = "listing";
  std::string entry = "f";
  std::string calls = "calls";
  std::string note;
  std::string link;
};

Supervision SupervisionOf(const Options& options);
TargetRequest RequestOf(const Options& options);
absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const Options& options);

// The first --python, or the default.
std::string PythonOf(const Options& options);

}  // namespace lockstep
