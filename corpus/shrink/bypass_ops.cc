// Takes single ops out, in any region, by handing their users another value.

#include <algorithm>

#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/edit.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::shrink {
namespace {

constexpr size_t kMaxStandIns = 4;

// The op's operands, then the region's params.
std::vector<std::string> StandIns(const Op& op, const Region& region) {
  std::vector<std::string> names = Uses(op);
  for (const std::string& param : region.params) {
    if (std::find(names.begin(), names.end(), param) == names.end()) names.push_back(param);
  }
  if (names.size() > kMaxStandIns) names.resize(kMaxStandIns);
  return names;
}

bool Forward(OpSite site, const std::string& stand_in, Program& program) {
  const std::vector<std::string> results = site.OpIn(program).results;
  site.Erase(program);
  for (const std::string& result : results) ReplaceUses(site.RegionIn(program), result, stand_in);
  return true;
}

// For a branch or a custom op, whose outputs must not alias anything.
bool Clone(OpSite site, const std::string& stand_in, Program& program) {
  Op& op = site.OpIn(program);
  if (op.results.size() != 1) return false;
  op = MakeOp("clone", op.results, {Arg::Ref(stand_in)});
  return true;
}

// A write that only later reads of the same name see need not be a write.
bool Functionalise(OpSite site, Program& program) {
  Op write = site.OpIn(program);
  const std::string& twin = SpecOf(write).functional_twin;
  if (twin.empty() || !write.args[0].is_ref()) return false;
  const std::string result = NameSource(program).Fresh("v");
  Region& region = site.RegionIn(program);
  const std::vector<Op> before(region.ops.begin(),
                               region.ops.begin() + static_cast<ptrdiff_t>(site.index));
  ReplaceUses(region, write.args[0].text, result);
  std::ranges::copy(before, region.ops.begin());
  region.ops[site.index] = MakeOp(twin, {result}, std::move(write.args));
  return true;
}

// Makes an operand a constant, which frees all the ops that computed it.
bool UseLiteral(OpSite site, size_t arg, Program& program) {
  site.OpIn(program).args[arg] = Arg::Int(1);
  return true;
}

}  // namespace

std::vector<Attempt> BypassOps(const Context& context) {
  std::vector<Attempt> attempts;
  Program copy = context.program;
  const std::vector<Region*> regions = AllRegions(copy);
  ForEachSite(context.program, [&](OpSite site, const Op& op) {
    if (op.results.empty()) {
      attempts.push_back({[site](Program& program) { return Forward(site, "", program); }});
      attempts.push_back({[site](Program& program) { return Functionalise(site, program); }});
    } else {
      for (const std::string& name : StandIns(op, *regions[site.region])) {
        Attempt& attempt = attempts.emplace_back();
        attempt.emplace_back(
            [site, name](Program& program) { return Forward(site, name, program); });
        if (site.region == 0) continue;
        attempt.emplace_back([site, name](Program& program) { return Clone(site, name, program); });
      }
    }
    for (size_t i = 0; i < op.args.size(); ++i) {
      if (SpecOf(op).params[i].type != ParamType::kOperand || !op.args[i].is_ref()) continue;
      attempts.push_back({[site, i](Program& program) { return UseLiteral(site, i, program); }});
    }
  });
  return attempts;
}

}  // namespace lockstep::shrink
