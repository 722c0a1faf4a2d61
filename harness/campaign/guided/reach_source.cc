#include <mutex>

#include "generators/bandit.h"
#include "generators/mutation.h"
#include "generators/novelty.h"
#include "generators/profile.h"
#include "harness/campaign/guided/program_folder.h"
#include "harness/campaign/guided/sources.h"
#include "program/features.h"
#include "program/status.h"

namespace lockstep {
namespace {

// Past this many, programs are tested but not kept, so that the corpus stays quick to load.
constexpr size_t kMostKept = 20'000;
constexpr size_t kMostParents = 512;
// Compiling costs far more than drawing, so the most novel of several is tested.
constexpr int kCandidates = 5;

enum Way : uint8_t { kNew, kMutant, kPatternExample, kOpExample };

class ReachSource : public ProgramSource {
 public:
  ReachSource(Generator generator, uint64_t seed, std::unique_ptr<ExamplePrograms> examples,
              ProgramFolder folder)
      : generator_(std::move(generator)),
        seed_(seed),
        examples_(std::move(examples)),
        folder_(std::move(folder)) {
    const Profile::Chances& chances = generator_.profile().chances;
    if (examples_ != nullptr && chances.pattern_example > 0) ways_.push_back(kPatternExample);
    if (examples_ != nullptr && chances.op_example > 0) ways_.push_back(kOpExample);
    bandit_ = Bandit(static_cast<int>(ways_.size()));
    for (Program& program : folder_.TakeNew()) {
      tested_.Remember(program);
      AddParent(std::move(program));
    }
  }

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override {
    const std::lock_guard lock(mutex_);
    Random random = Random::Stream(seed_ + 1, index);
    int way = bandit_.Choose(random);
    ASSIGN_OR_RETURN(std::optional<GeneratedProgram> drawn, Draw(ways_[way], index, random));
    if (!drawn) {
      bandit_.Record(way, 0, kCostOfNothing);
      way = 0;
      ASSIGN_OR_RETURN(drawn, Draw(kNew, index, random));
    }
    const int new_traits = tested_.Remember(drawn->program);
    statistics_["new_traits"] += new_traits;
    running_[index] = {way, new_traits};
    return drawn;
  }

  absl::Status Ran(uint64_t index, const Program& program, const std::vector<std::string>& reached,
                   double seconds) override {
    const std::lock_guard lock(mutex_);
    const Running ran = running_.extract(index).mapped();
    int new_parts = 0;
    for (const std::string& part : reached) new_parts += reached_.insert(part).second;
    statistics_["new_parts"] += new_parts;
    const int finds = reached_.empty() ? ran.new_traits : new_parts;
    bandit_.Record(ran.way, finds, seconds);
    if (finds == 0 || folder_.size() >= kMostKept) return absl::OkStatus();
    ++statistics_["kept"];
    AddParent(program);
    return folder_.Add(program);
  }

  Tally Statistics() override { return statistics_; }

 private:
  static constexpr double kCostOfNothing = 0.1;

  struct Running {
    int way;  // In `ways_`.
    int new_traits;
  };

  void AddParent(Program program) {
    if (parents_.size() < kMostParents) parents_.emplace_back();
    parents_[parents_added_++ % kMostParents] = std::move(program);
  }

  absl::StatusOr<std::optional<GeneratedProgram>> Draw(Way way, uint64_t index, Random& random) {
    if (way == kPatternExample) return examples_->OfPattern(drawn_[way]++);
    if (way == kOpExample) return examples_->OfOps(drawn_[way]++);
    std::optional<GeneratedProgram> best;
    for (int i = 0; i < kCandidates; ++i) {
      std::optional<GeneratedProgram> candidate;
      if (way == kNew) {
        ASSIGN_OR_RETURN(candidate, generator_.Generate(seed_, index * kCandidates + i));
      } else if (!parents_.empty()) {
        ASSIGN_OR_RETURN(candidate, MutantOf(random.Pick(parents_), random));
      }
      if (candidate &&
          (!best || tested_.NoveltyOf(candidate->program) > tested_.NoveltyOf(best->program))) {
        best = std::move(candidate);
      }
    }
    return best;
  }

  absl::StatusOr<std::optional<GeneratedProgram>> MutantOf(const Program& parent, Random& random) {
    // What an opaque op asks of its data is not kept with the program.
    if (examples_ != nullptr && (NeedsEager(parent) || random.Chance(0.4))) {
      return examples_->NearMiss({parent, /*needs_its_data=*/NeedsEager(parent)}, random);
    }
    return random.Chance(0.25)
               ? CrossOver(generator_.profile(), parent, random.Pick(parents_), random)
               : Mutate(generator_.profile(), parent, random);
  }

  const Generator generator_;
  const uint64_t seed_;
  const std::unique_ptr<ExamplePrograms> examples_;
  std::vector<Way> ways_ = {kNew, kMutant};

  std::mutex mutex_;  // Guards the rest.
  ProgramFolder folder_;
  Bandit bandit_{0};
  TestedTraits tested_;
  std::set<std::string> reached_;
  std::vector<Program> parents_;
  size_t parents_added_ = 0;
  std::map<Way, uint64_t> drawn_;
  std::map<uint64_t, Running> running_;
  Tally statistics_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ProgramSource>> MakeReachSource(
    const Generator& generator, const Options& options, const std::string& target,
    std::unique_ptr<ExamplePrograms> examples) {
  ASSIGN_OR_RETURN(ProgramFolder folder, ProgramFolder::Open(options, target));
  return std::make_unique<ReachSource>(generator, options.seed, std::move(examples),
                                       std::move(folder));
}

}  // namespace lockstep
