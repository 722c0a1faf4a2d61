#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace lockstep::cuda {

// A bug that `--inject` can plant in the compiler, to measure whether fuzzing finds it.
struct Fault {
  const char* name;  // Such as "missing-barrier".
  const char* pass;
  const char* description;
};

// Which faults, if any, this compiler has. Passed down by value.
class PlantedFault {
 public:
  PlantedFault() = default;
  // With commas between them.
  explicit PlantedFault(const std::string& names);

  bool Is(const Fault& fault) const { return std::ranges::count(names_, fault.name) > 0; }
  bool none() const { return names_.empty(); }
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

// The faults of this folder. The frontend has a table of its own.
std::span<const Fault> BackendFaults();

}  // namespace lockstep::cuda
