#pragma once

#include <span>
#include <string>
#include <utility>

namespace lockstep::cuda {

// A bug that `--inject` can plant in the compiler, to measure whether fuzzing finds it.
struct Fault {
  const char* name;  // Such as "missing-barrier".
  const char* pass;
  const char* description;
};

// Which fault, if any, this compiler has. Passed down by value.
class PlantedFault {
 public:
  PlantedFault() = default;
  explicit PlantedFault(std::string name) : name_(std::move(name)) {}

  bool Is(const Fault& fault) const { return name_ == fault.name; }
  bool none() const { return name_.empty(); }

 private:
  std::string name_;
};

// The faults of this folder. The frontend has a table of its own.
std::span<const Fault> BackendFaults();

}  // namespace lockstep::cuda
