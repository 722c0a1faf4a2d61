// Does something to a value of the body on its way from the op that makes it to one that reads it.

#include "generators/mutators/mutators.h"
#include "generators/profile.h"
#include "generators/weights.h"
#include "program/edit.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::gen {
namespace {

struct Use {
  std::vector<Op>::iterator reader;
  std::string name;
};

std::optional<Use> PickUse(Random& random, Program& program) {
  std::vector<Op>& ops = program.body.ops;
  const auto reader = ops.begin() + static_cast<ptrdiff_t>(random.Index(ops.size()));
  const std::vector<std::string> names = Uses(*reader);
  if (names.empty()) return std::nullopt;
  return Use{reader, random.Pick(names)};
}

}  // namespace

bool AddUser(const Profile&, Random& random, Program& program) {
  const std::optional<Use> use = PickUse(random, program);
  if (!use || std::ranges::count(program.inputs, use->name, &Input::name) > 0) return false;
  std::string output = use->name;
  if (random.Chance(0.5)) {
    output = NameSource(program).Fresh("v");
    program.body.ops.push_back(MakeOp("add", {output}, {Arg::Ref(use->name), Arg::Int(1)}));
  }
  program.body.outputs.push_back(output);
  return true;
}

bool WriteBetween(const Profile& profile, Random& random, Program& program) {
  const std::optional<Use> use = PickUse(random, program);
  if (!use || profile.chances.families[static_cast<size_t>(Family::kMutation)] == 0) return false;
  program.body.ops.insert(
      use->reader + random.Between(0, 1),
      MakeOp(random.Chance(0.5) ? "mul_" : "add_", {}, {Arg::Ref(use->name), Arg::Int(2)}));
  return true;
}

bool CastOperand(const Profile& profile, Random& random, Program& program) {
  const std::optional<Use> use = PickUse(random, program);
  if (!use || profile.chances.mixed_dtypes == 0) return false;
  std::vector<double> weights = profile.dtypes;
  for (size_t i = 0; i < weights.size(); ++i) {
    // Only the reference can tell that a float is out of an integer's range.
    const bool is_safe = IsFloating(kStorageDTypes[i]) || !NeedsEager(program);
    weights[i] = static_cast<double>(weights[i] > 0 && is_safe);
  }
  const int dtype = PickWeighted(random, weights);
  if (dtype < 0) return false;
  const std::string cast = NameSource(program).Fresh("v");
  Region reader{.ops = {*use->reader}};
  ReplaceUses(reader, use->name, cast);
  *use->reader = reader.ops.front();
  program.body.ops.insert(
      use->reader, MakeOp("to", {cast}, {Arg::Ref(use->name), Arg::Type(kStorageDTypes[dtype])}));
  return true;
}

}  // namespace lockstep::gen
