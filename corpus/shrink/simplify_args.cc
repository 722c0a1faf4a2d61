// Resets arguments to their defaults, shortens lists and lowers numbers. Lowering the bound of a
// loop's counter is what shortens the loop.

#include <set>

#include "corpus/shrink/op_site.h"
#include "corpus/shrink/reducer.h"
#include "program/op_spec.h"

namespace lockstep::shrink {
namespace {

std::vector<Arg> SimplerArgs(const Arg& arg) {
  std::vector<Arg> simpler;
  if (arg.kind == Arg::Kind::kInt) {
    for (int64_t value : std::set<int64_t>{0, 1, 2, arg.integer / 2})
      simpler.push_back(Arg::Int(value));
  } else if (arg.kind == Arg::Kind::kFloat) {
    simpler = {Arg::Float(1), Arg::Float(2)};
  }
  for (size_t i = 0; i < arg.items.size(); ++i) {
    if (arg.is_list() && arg.items.size() > 1) {
      EraseAt(simpler.emplace_back(arg).items, i);
    }
    for (const Arg& item : SimplerArgs(arg.items[i])) simpler.emplace_back(arg).items[i] = item;
  }
  for (Arg& each : simpler) each.keyword = arg.keyword;
  return simpler;
}

}  // namespace

std::vector<Attempt> SimplifyArgs(const Context& context) {
  std::vector<Attempt> attempts;
  ForEachSite(context.program, [&](OpSite site, const Op& op) {
    for (size_t i = 0; i < op.args.size(); ++i) {
      const std::optional<Arg>& default_value = SpecOf(op).params[i].default_value;
      if (default_value == op.args[i]) continue;
      std::vector<Arg> simpler = SimplerArgs(op.args[i]);
      if (default_value) simpler.insert(simpler.begin(), *default_value);
      for (const Arg& arg : simpler) {
        attempts.push_back({[site, i, arg](Program& program) {
          site.OpIn(program).args[i] = arg;
          return true;
        }});
      }
    }
  });
  return attempts;
}

}  // namespace lockstep::shrink
