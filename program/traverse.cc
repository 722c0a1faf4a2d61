#include "program/traverse.h"

#include <set>

namespace lockstep {
namespace {

template <typename RegionPointer, typename ProgramType>
std::vector<RegionPointer> CollectTopRegions(ProgramType& program) {
  std::vector<RegionPointer> regions = {&program.body};
  for (auto& custom : program.custom_ops) {
    regions.push_back(&custom.body);
    for (auto* rule : {&custom.backward, &custom.jvp, &custom.vmap}) {
      if (*rule) regions.push_back(&**rule);
    }
  }
  for (auto& input : program.inputs) {
    for (auto& hook : input.hooks) regions.push_back(&hook.body);
  }
  return regions;
}

// Names are defined once, so one set serves for "defined here" and "already listed".
class FreeNames {
 public:
  void Add(const Op& op) {
    for (const Arg& arg : op.args) {
      ForEachRef(arg, [this](const std::string& name) { Read(name); });
    }
    for (const Region& region : op.regions) Add(region);
    seen_.insert(op.results.begin(), op.results.end());
  }

  void Add(const Region& region) {
    seen_.insert(region.params.begin(), region.params.end());
    for (const Op& op : region.ops) Add(op);
    for (const std::string& output : region.outputs) Read(output);
  }

  std::vector<std::string> Take() { return std::move(free_); }

 private:
  void Read(const std::string& name) {
    if (name != kNoGradient && seen_.insert(name).second) free_.push_back(name);
  }

  std::set<std::string> seen_;
  std::vector<std::string> free_;
};

}  // namespace

std::vector<Region*> TopRegions(Program& program) { return CollectTopRegions<Region*>(program); }

std::vector<const Region*> TopRegions(const Program& program) {
  return CollectTopRegions<const Region*>(program);
}

std::vector<Region*> NestedRegions(Region& region) {
  std::vector<Region*> regions = {&region};
  for (size_t i = 0; i < regions.size(); ++i) {
    for (Op& op : regions[i]->ops) {
      for (Region& nested : op.regions) regions.push_back(&nested);
    }
  }
  return regions;
}

std::vector<Region*> AllRegions(Program& program) {
  std::vector<Region*> regions;
  for (Region* top : TopRegions(program)) {
    for (Region* region : NestedRegions(*top)) regions.push_back(region);
  }
  return regions;
}

void ForEachOp(const Region& region, const std::function<void(const Op&)>& visit) {
  for (const Op& op : region.ops) {
    visit(op);
    for (const Region& nested : op.regions) ForEachOp(nested, visit);
  }
}

void ForEachOp(const Program& program, const std::function<void(const Op&)>& visit) {
  for (const Region* region : TopRegions(program)) ForEachOp(*region, visit);
}

void ForEachRef(const Arg& arg, const std::function<void(const std::string&)>& visit) {
  if (arg.is_ref()) visit(arg.text);
  for (const Arg& item : arg.items) ForEachRef(item, visit);
}

std::vector<std::string> Captures(const Region& region) {
  FreeNames names;
  names.Add(region);
  return names.Take();
}

std::vector<std::string> Uses(const Op& op) {
  FreeNames names;
  names.Add(op);
  return names.Take();
}

int CountOps(const Program& program) {
  int count = 0;
  ForEachOp(program, [&count](const Op&) { ++count; });
  return count;
}

}  // namespace lockstep
