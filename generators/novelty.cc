#include "generators/novelty.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "program/features.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

uint64_t Trait(absl::string_view subject, absl::string_view circumstance) {
  return XXH64(circumstance.data(), circumstance.size(), XXH64(subject.data(), subject.size(), 0));
}

// `sources` tells, for each value, the op that made it or last wrote to it.
void AddOpTraits(const Region& region, const std::string& around,
                 std::map<std::string, std::string>& sources, std::vector<uint64_t>& traits) {
  for (const Op& op : region.ops) {
    const OpSpec& spec = SpecOf(op);
    traits.push_back(Trait(op.name, "in " + around));
    for (size_t i = 0; i < op.args.size(); ++i) {
      const ParamSpec& param = spec.params[i];
      const Arg& arg = op.args[i];
      if (arg != param.default_value) {
        const std::string word = param.choices.empty() ? "" : arg.text;
        traits.push_back(
            Trait(op.name, absl::StrCat(param.name, static_cast<int>(arg.kind), word)));
      }
      ForEachRef(arg, [&](const std::string& name) {
        traits.push_back(Trait(op.name, "after " + sources[name]));
      });
    }
    for (const Region& nested : op.regions) AddOpTraits(nested, op.name, sources, traits);
    for (const std::string& name : op.results) sources[name] = op.name;
    if (spec.mutates_first_arg)
      ForEachRef(op.args[0], [&](const std::string& name) { sources[name] = op.name; });
  }
}

std::vector<uint64_t> TraitsOf(const Program& program) {
  std::vector<uint64_t> traits;
  for (const Region* region : TopRegions(program)) {
    std::map<std::string, std::string> sources;
    AddOpTraits(*region, region == &program.body ? "body" : "custom op", sources, traits);
  }
  const Features features = AnalyseFeatures(program);
  for (const std::string& op : features.ops) {
    for (const auto* names : {&features.aliasing, &features.calls, &features.details}) {
      for (const std::string& name : *names) {
        if (!name.starts_with("config:")) traits.push_back(Trait(op, name));
      }
    }
  }
  std::sort(traits.begin(), traits.end());
  traits.erase(std::unique(traits.begin(), traits.end()), traits.end());
  return traits;
}

}  // namespace

int TestedTraits::Remember(const Program& program) {
  int fresh = 0;
  for (const uint64_t trait : TraitsOf(program)) fresh += seen_.insert(trait).second;
  return fresh;
}

double TestedTraits::NoveltyOf(const Program& program) const {
  const std::vector<uint64_t> traits = TraitsOf(program);
  const auto unseen = std::count_if(traits.begin(), traits.end(),
                                    [&](uint64_t trait) { return !seen_.contains(trait); });
  return static_cast<double>(unseen) / static_cast<double>(traits.size() + 20);
}

}  // namespace lockstep
