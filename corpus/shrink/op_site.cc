#include "corpus/shrink/op_site.h"

#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

void VisitArg(Op& op, Arg& arg, const std::function<void(Op&, Arg&)>& visit) {
  visit(op, arg);
  for (Arg& item : arg.items) VisitArg(op, item, visit);
}

}  // namespace

Region& OpSite::RegionIn(Program& program) const { return *AllRegions(program)[region]; }

void OpSite::Erase(Program& program) const { EraseAt(RegionIn(program).ops, index); }

void ForEachSite(const Program& program, const std::function<void(OpSite, const Op&)>& visit) {
  Program copy = program;
  const std::vector<Region*> regions = AllRegions(copy);
  for (size_t region = 0; region < regions.size(); ++region) {
    for (size_t index = regions[region]->ops.size(); index-- > 0;) {
      visit({region, index}, regions[region]->ops[index]);
    }
  }
}

void ForEachArg(Program& program, const std::function<void(Op&, Arg&)>& visit) {
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      for (Arg& arg : op.args) VisitArg(op, arg, visit);
    }
  }
}

}  // namespace lockstep::shrink
