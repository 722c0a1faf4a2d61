#include "corpus/parts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "corpus/shrink/complexity.h"
#include "corpus/shrink/op_site.h"
#include "corpus/shrink/take_out.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

constexpr char kWrite[] = "a write";
constexpr char kJagged[] = "a jagged tensor";
constexpr char kHoles[] = "jagged holes";
constexpr char kOpaque[] = "opaque ";
// Only a run shows it, so it is in cores and never in PartsOf.
constexpr char kNoTrips[] = "a loop of no trips";

// A factory or a size makes what an input could have been.
bool IsIncidental(const Op& op) {
  return SpecOf(op).category == "factory" || op.name == "size" || op.name == "numel";
}

void AddRules(const CustomOp& custom, Parts& parts) {
  parts["a backward rule"] += custom.backward.has_value();
  parts["a jvp rule"] += custom.jvp.has_value();
  parts["a vmap rule"] += custom.vmap.has_value();
}

void AddOps(const Region& region, const std::string& outer, Parts& parts) {
  for (const Op& op : region.ops) {
    if (op.name == "nested_tensor_from_jagged") {
      ++parts[kJagged];
      parts[kHoles] += !ArgNamed(op, "lengths").is_none();
    } else if (!IsIncidental(op)) {
      ++parts[PartOf(op)];
    }
    parts[kAnyView] += RoleOf(PartOf(op)) == Role::kViews;
    parts[kWrite] += SpecOf(op).mutates_first_arg;
    if (op.regions.empty()) continue;
    if (!outer.empty()) ++parts[absl::StrCat(op.name, " in ", outer)];
    // Every loop needs some condition, and no shrink can make a plain one of it.
    for (size_t i = op.name == "while_loop"; i < op.regions.size(); ++i) {
      AddOps(op.regions[i], op.name, parts);
    }
  }
}

void AddInputs(const Program& program, Parts& parts) {
  for (const Input& input : program.inputs) {
    parts["a hook"] += static_cast<int>(input.hooks.size());
    parts[kJagged] += input.kind == Input::Kind::kJagged;
  }
  parts["a later call"] = static_cast<int>(program.calls.size()) - 1;
  for (const Call& call : program.calls) {
    std::set<std::string> storages;
    for (const Binding& binding : call.bindings) {
      if (binding.storage.empty()) continue;
      parts["inputs in one storage"] += !storages.insert(binding.storage).second;
      parts[kHoles] += !binding.lengths.empty();
    }
  }
}

bool SameValues(const CallObservation& a, const CallObservation& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const auto& x, const auto& y) {
    const auto same = [](double p, double q) { return p == q || (p != p && q != q); };
    return x.tensor.ints == y.tensor.ints &&
           std::ranges::equal(x.tensor.reals, y.tensor.reals, same);
  });
}

// Whether, in some call, leaving a loop out changes no output.
bool HasLoopOfNoTrips(const Program& program, const Evaluator& evaluate) {
  bool found = false;
  shrink::ForEachSite(program, [&](shrink::OpSite site, const Op& op) {
    if (found || op.name != "while_loop") return;
    Program skipped = program;
    std::vector<Op>& ops = site.RegionIn(skipped).ops;
    site.Erase(skipped);
    for (size_t i = 0; i < op.results.size(); ++i) {
      ops.insert(ops.begin() + static_cast<ptrdiff_t>(site.index),
                 MakeOp("clone", {op.results[i]}, {op.args[0].items[i]}));
    }
    const std::optional<Observation> with = evaluate(program);
    const std::optional<Observation> without = evaluate(skipped);
    if (!with || !without) return;
    for (size_t call = 0; call < with->calls.size(); ++call) {
      found |= SameValues(with->calls[call], without->calls[call]);
    }
  });
  return found;
}

int CountOf(const Parts& parts, const std::string& part) {
  const auto found = parts.find(part);
  return found == parts.end() ? 0 : found->second;
}

bool IsPlain(const std::string& part) { return RoleOf(part) == Role::kPlain; }

bool IsExcess(const std::string& part, const Core& core) {
  return !core.contains(part) && !IsPlain(part) && part != kAnyView &&
         !(RoleOf(part) == Role::kViews && core.contains(kAnyView));
}

}  // namespace

Role RoleOf(const std::string& part) {
  if (part.starts_with(kOpaque)) return Role::kComputes;
  const OpSpec* spec = FindOpSpec(part);
  if (spec == nullptr) return Role::kCircumstance;
  if (spec->regions > 0 || spec->category == "custom") return Role::kRegion;
  if (shrink::IsPlainOp(part)) return Role::kPlain;
  return spec->aliasing == Aliasing::kFresh ? Role::kComputes : Role::kViews;
}

std::string PartOf(const Op& op) {
  if (op.name == "opaque") return kOpaque + op.args[0].text;
  const std::string& twin = SpecOf(op).functional_twin;
  return twin.empty() ? op.name : twin;
}

Parts PartsOf(const Program& program) {
  Parts parts;
  for (const Region* region : TopRegions(program)) AddOps(*region, "", parts);
  for (const CustomOp& custom : program.custom_ops) AddRules(custom, parts);
  AddInputs(program, parts);
  for (const Arg& setting : program.options.config) ++parts["the setting " + setting.keyword];
  parts["dynamic shapes"] = program.options.shapes == CompileOptions::Shapes::kDynamic;
  std::erase_if(parts, [](const auto& part) { return part.second == 0; });
  return parts;
}

Core CoreOf(const Program& smallest, bool raises, const Evaluator& evaluate) {
  Core core;
  bool has_other_op = false;
  for (const auto& [part, count] : PartsOf(smallest)) {
    core.insert(part);
    has_other_op |= !IsPlain(part) && RoleOf(part) != Role::kCircumstance;
  }
  core.erase(kAnyView);
  if (!has_other_op) return core;
  std::erase_if(core, [&](const std::string& part) {
    return IsPlain(part) || (raises && RoleOf(part) == Role::kCircumstance);
  });
  // `tanh_` is a case of `tanh`. A write that matters has shrunk to a plain one.
  bool writes_plainly = false;
  ForEachOp(smallest, [&](const Op& op) {
    writes_plainly |= SpecOf(op).mutates_first_arg && IsPlain(PartOf(op));
  });
  if (!writes_plainly) core.erase(kWrite);
  if (!raises && HasLoopOfNoTrips(smallest, evaluate)) core.insert(kNoTrips);
  return core;
}

bool Holds(const Parts& parts, const Core& core) {
  return std::ranges::all_of(
      core, [&](const std::string& part) { return part == kNoTrips || parts.contains(part); });
}

bool IsOnly(const Program& program, const Core& core, bool raises, const Evaluator& evaluate) {
  if (!Holds(PartsOf(program), core)) return false;
  Core own = CoreOf(program, raises, evaluate);
  return std::ranges::none_of(own, [&](const std::string& part) { return IsExcess(part, core); }) &&
         own.contains(kNoTrips) == core.contains(kNoTrips);
}

std::optional<Program> Without(const Program& program, const std::string& part,
                               const Evaluator& evaluate) {
  return shrink::TakeOut(
      program, [&](const Program& candidate) { return CountOf(PartsOf(candidate), part); },
      [](const Program& candidate) { return CountOps(candidate); }, shrink::Way::kSwap, evaluate);
}

std::optional<Program> CutDownTo(const Program& program, const Core& core,
                                 const Evaluator& evaluate) {
  const auto excess = [&](const Program& candidate) {
    int count = 0;
    for (const auto& [part, times] : PartsOf(candidate)) {
      if (IsExcess(part, core)) count += times;
    }
    return count;
  };
  const int at_first = excess(program);
  // Any occurrence of the core may be the one at fault. A clone computes too little to show it.
  const auto worth = [&](const Program& candidate) {
    const Parts parts = PartsOf(candidate);
    if (!Holds(parts, core)) return -1;
    int total =
        2 * CountOps(candidate) - CountOf(parts, "clone") + 3 * (at_first - excess(candidate));
    for (const std::string& part : core) total += 100 * CountOf(parts, part);
    return total;
  };
  std::optional<Program> cut = shrink::TakeOut(program, excess, worth, shrink::Way::kCut, evaluate);
  return cut && IsOnly(*cut, core, /*raises=*/false, evaluate) ? cut : std::nullopt;
}

}  // namespace lockstep
