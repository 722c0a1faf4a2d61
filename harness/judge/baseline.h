#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "compiled/registry.h"
#include "harness/judge/subject.h"

namespace lockstep {

// Says what a program must give: by the reference or, if that cannot run it, by PyTorch eager. Safe
// to share between threads.
class Baseline {
 public:
  enum class Judge : uint8_t { kReference, kEagerAlways };

  explicit Baseline(const TargetChoice& choice, Judge judge = Judge::kReference)
      : eager_choice_(EagerTwinOf(choice)), cancel_(choice.supervision.cancel), judge_(judge) {}

  // InvalidArgument if the program is invalid, and ResourceExhausted if it is too large; the
  // message starts with "LINE: " where it can. Cancelled once the choice's supervision says so.
  absl::StatusOr<Trial> Prepare(Program program);

  // For the shrinker: nullopt if the program is invalid.
  std::optional<Observation> Expect(const Program& program);

 private:
  absl::StatusOr<Observation> RunEager(const Program& program);

  TargetChoice eager_choice_;
  const std::atomic<bool>* cancel_;
  Judge judge_;
  std::mutex mutex_;
  std::unique_ptr<Target> eager_;
};

// A program's own error from Prepare as InvalidArgument: "ORIGIN:LINE: cause".
absl::Status AtOrigin(const absl::Status& status, const std::string& origin);

}  // namespace lockstep
