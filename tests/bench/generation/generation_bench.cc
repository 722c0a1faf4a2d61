// generation_bench [PROFILE [PROGRAMS [SEED]]]: how fast a profile generates, and what.

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>

#include "absl/strings/str_cat.h"
#include "generators/generator.h"
#include "generators/vetting.h"
#include "oracles/compare.h"
#include "program/features.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

class Census {
 public:
  void Add(const GeneratedProgram& generated) {
    const Program& program = generated.program;
    ++programs_;
    ops_ += CountOps(program);
    const Features features = AnalyseFeatures(program);
    for (const std::string& op : features.ops) ++op_counts_[op];
    for (const Family a : features.families) {
      ++shares_[absl::StrCat("family ", FamilyName(a))];
      for (const Family b : features.families) {
        if (a < b) ++shares_[absl::StrCat("pair ", FamilyName(a), "+", FamilyName(b))];
      }
    }
    for (const auto& [a, b] : features.interactions) {
      ++shares_[absl::StrCat("interacting ", FamilyName(a), "+", FamilyName(b))];
    }
    for (const auto* names : {&features.aliasing, &features.calls, &features.details}) {
      for (const std::string& name : *names) shares_["has " + name] += !name.starts_with("config:");
    }
    shares_["gradients compared"] += gen::ComparesGradients(generated.expected);

    const Comparison comparison = Compare(program, generated.expected, generated.expected);
    elements_["values"].Add(comparison.values);
    for (const auto& [dtype, counts] : comparison.gradients_by_dtype) {
      elements_[absl::StrCat("gradients, ", DTypeName(dtype))].Add(counts);
    }
  }

  void Print(double cpu_seconds) const {
    std::printf("%.0f programs a CPU second, %.1f ops a program\n", programs_ / cpu_seconds,
                ops_ / programs_);
    for (const auto& [name, count] : shares_) {
      if (count > 0) std::printf("%5.1f%%  %s\n", 100 * count / programs_, name.c_str());
    }
    for (const auto& [name, counts] : elements_) {
      const double share =
          static_cast<double>(counts.undecided) / static_cast<double>(counts.compared);
      std::printf("%5.1f%%  undecided %s\n", 100 * share, name.c_str());
    }
    std::printf("%zu of %zu ops drawn; never:", op_counts_.size(), OpCatalogue().size());
    for (const OpSpec& spec : OpCatalogue()) {
      if (!op_counts_.contains(spec.name)) std::printf(" %s", spec.name.c_str());
    }
    std::printf("\n");
  }

 private:
  double programs_ = 0;
  double ops_ = 0;
  std::map<std::string, double> shares_;
  std::map<std::string, int> op_counts_;
  std::map<std::string, ElementCounts> elements_;
};

absl::Status Run(const std::string& profile, int programs, int seed) {
  const absl::StatusOr<Generator> generator = Generator::Load(profile);
  if (!generator.ok()) return generator.status();
  Census census;
  std::clock_t spent = 0;
  for (int index = 0; index < programs; ++index) {
    const std::clock_t start = std::clock();
    const absl::StatusOr<GeneratedProgram> generated = generator->Generate(seed, index);
    spent += std::clock() - start;
    if (!generated.ok()) return generated.status();
    census.Add(*generated);
  }
  census.Print(static_cast<double>(spent) / CLOCKS_PER_SEC);
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status =
      lockstep::Run(argc > 1 ? argv[1] : "default", argc > 2 ? std::atoi(argv[2]) : 5000,
                    argc > 3 ? std::atoi(argv[3]) : 1);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 2;
}
