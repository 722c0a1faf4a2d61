// Drops an op; what read its results reads one of its operands instead.

#include "generators/mutators/mutators.h"
#include "generators/mutators/splice.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::gen {

bool RemoveOp(const Profile&, Random& random, Program& program) {
  const OpPlace place = PickOp(random, program);
  const std::vector<std::string> results = place.op().results;
  const std::vector<std::string> operands = Uses(place.op());
  if (operands.empty()) return false;
  Region& region = *place.region;
  region.ops.erase(region.ops.begin() + place.index);
  const std::string& stand_in = random.Chance(0.7) ? operands.front() : random.Pick(operands);
  for (const std::string& result : results) ReplaceUses(region, result, stand_in);
  return true;
}

}  // namespace lockstep::gen
