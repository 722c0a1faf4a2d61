#pragma once

#include <algorithm>
#include <set>
#include <source_location>
#include <string>
#include <vector>

namespace lockstep::cuda {

// Which parts of the pipeline triage has switched off for a run, and which of the others acted.
struct Switchboard {
  struct Use {
    std::string name;  // The pass, then after a colon what it acted on.
    std::source_location place;
  };

  void Note(const std::string& name, std::source_location place) {
    if (std::ranges::count(used, name, &Use::name) == 0) used.push_back({name, place});
  }

  // Whether the part is to run, in which case it counts as used.
  bool Take(const std::string& name, std::source_location place = std::source_location::current()) {
    if (off.contains(name)) return false;
    Note(name, place);
    return true;
  }

  std::set<std::string> off;
  std::vector<Use> used;
};

}  // namespace lockstep::cuda
