#include "harness/campaign/ordered_work.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "program/random.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

enum class Ending { kNoMoreWork, kPrepareFails, kCommitSaysStop };

// Works on pieces from 3 on, which end at 40.
absl::Status Work(int jobs, int batch_size, Ending ending, std::vector<int64_t>& committed) {
  const auto prepare = [&](int64_t position, int) -> absl::StatusOr<std::optional<Commit>> {
    std::this_thread::sleep_for(std::chrono::microseconds(Random(position).Index(500)));
    if (position == 40 && ending == Ending::kNoMoreWork) return std::nullopt;
    if (position == 40 && ending == Ending::kPrepareFails) return Internal("broken");
    const auto apply = [&, position](int) -> absl::StatusOr<bool> {
      committed.push_back(position);
      return position != 39 || ending != Ending::kCommitSaysStop;
    };
    return Commit{apply, /*is_slow=*/position % 2 == 0};
  };
  return RunInOrder(jobs, 3, prepare, batch_size);
}

TEST(RunInOrder, CommitsTheSamePiecesWithAnyNumberOfJobs) {
  std::vector<int64_t> expected(37);
  std::iota(expected.begin(), expected.end(), 3);
  for (const auto& [jobs, batch_size] : {std::pair{1, 1}, {2, 1}, {7, 1}, {1, 8}, {3, 5}}) {
    for (const Ending ending :
         {Ending::kNoMoreWork, Ending::kPrepareFails, Ending::kCommitSaysStop}) {
      std::vector<int64_t> committed;
      EXPECT_EQ(Work(jobs, batch_size, ending, committed).ok(), ending != Ending::kPrepareFails);
      EXPECT_EQ(committed, expected);
    }
  }
}

}  // namespace
}  // namespace lockstep
