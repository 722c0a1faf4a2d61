#include <mutex>

#include "generators/novelty.h"
#include "harness/campaign/guided/program_folder.h"
#include "harness/campaign/guided/sources.h"
#include "program/status.h"

namespace lockstep {
namespace {

// Past this many, programs are tested but not kept, so that the corpus stays quick to load.
constexpr size_t kMostKept = 20'000;

class NoveltySource : public ProgramSource {
 public:
  NoveltySource(NoveltyGuide guide, ProgramFolder folder)
      : guide_(std::move(guide)), folder_(std::move(folder)) {
    for (const Program& program : folder_.TakeNew()) guide_.Remember(program);
  }

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override {
    const std::lock_guard lock(mutex_);
    ASSIGN_OR_RETURN(GeneratedProgram chosen, guide_.Choose(index));
    const int new_traits = guide_.Remember(chosen.program);
    statistics_["new_traits"] += new_traits;
    if (new_traits > 0 && folder_.size() < kMostKept) {
      ++statistics_["kept"];
      RETURN_IF_ERROR(folder_.Add(chosen.program));
    }
    return chosen;
  }

  Tally Statistics() override { return statistics_; }

 private:
  std::mutex mutex_;
  NoveltyGuide guide_;
  ProgramFolder folder_;
  Tally statistics_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ProgramSource>> MakeNoveltySource(const Generator& generator,
                                                                 const Options& options,
                                                                 const std::string& target) {
  ASSIGN_OR_RETURN(ProgramFolder folder, ProgramFolder::Open(options, target));
  return std::make_unique<NoveltySource>(NoveltyGuide(generator, options.seed), std::move(folder));
}

}  // namespace lockstep
