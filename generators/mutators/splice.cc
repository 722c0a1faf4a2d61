#include "generators/mutators/splice.h"

#include "program/traverse.h"

namespace lockstep::gen {
namespace {

// A plan of its own, whose new tensors can meet the program's.
Plan PlanFor(const Profile& profile, Random& random, const Program& program) {
  Plan plan = DrawPlan(profile, random);
  plan.calls = static_cast<int>(program.calls.size());
  plan.no_grad = program.options.no_grad;
  for (Extent& size : plan.sizes) size = Extent(size[0]);
  for (const Call& call : program.calls) {
    for (const Storage& storage : call.storages) {
      plan.max_elements = std::max(plan.max_elements, 2 * storage.size);
      plan.empty_tensors |= storage.size == 0;
      if (IsFloating(storage.dtype)) plan.dtype = storage.dtype;
      if (storage.data.distribution == Distribution::kHard) plan.data = Distribution::kHard;
    }
  }
  const size_t family = random.Index(kFamilies.size());
  plan.families.reset();
  plan.families[family] = random.Chance(2 * profile.chances.families[family]);
  return plan;
}

}  // namespace

bool Splice(const Profile& profile, Random& random, Program& program, size_t position,
            absl::FunctionRef<bool(Builder&, Region& rest)> write) {
  Builder builder(profile, PlanFor(profile, random, program), random);
  if (!builder.Adopt(program, position)) return false;
  const Values old = builder.Visible([](const Value&) { return true; });
  Region rest{
      {}, {program.body.ops.begin() + position, program.body.ops.end()}, program.body.outputs};
  if (!write(builder, rest)) return false;

  const std::vector<std::string> read = Captures(rest);
  const Values unread = builder.Visible([&](const Value& value) {
    return value.open && !value.is_input && !value.has_holes &&
           std::find(old.begin(), old.end(), &value) == old.end() &&
           std::find(read.begin(), read.end(), value.name) == read.end();
  });
  Program spliced = builder.Finish(unread);
  Region& body = spliced.body;
  body.ops.insert(body.ops.end(), rest.ops.begin(), rest.ops.end());
  body.outputs.insert(body.outputs.begin(), rest.outputs.begin(), rest.outputs.end());
  spliced.options = program.options;
  for (size_t call = 0; call < program.calls.size(); ++call) {
    spliced.calls[call].cotangent = program.calls[call].cotangent;
  }
  program = std::move(spliced);
  return true;
}

Region RegionOf(const Op& op, std::vector<std::string> params, NameSource& names) {
  Region region{std::move(params), {op}, op.results};
  RenameDefinitions(region, names);
  return region;
}

OpPlace PickOp(Random& random, Program& program) {
  // Rules and hooks are left alone: an edit could make them show what a compiler is free to choose.
  std::vector<Region*> regions = NestedRegions(program.body);
  for (CustomOp& custom : program.custom_ops) {
    if (!custom.vmap) regions.push_back(&custom.body);
  }
  std::vector<OpPlace> places;
  for (Region* region : regions) {
    for (size_t index = 0; index < region->ops.size(); ++index) places.push_back({region, index});
  }
  return random.Pick(places);
}

}  // namespace lockstep::gen
