#include "harness/judge/baseline.h"

#include "absl/strings/ascii.h"
#include "oracles/compare.h"
#include "program/status.h"
#include "reference/evaluate.h"

namespace lockstep {

absl::StatusOr<Observation> Baseline::RunEager(const Program& program) {
  const std::lock_guard lock(mutex_);
  if (eager_ == nullptr) {
    ASSIGN_OR_RETURN(eager_, MakeTarget(eager_choice_));
  }
  ASSIGN_OR_RETURN(Observation eager, eager_->Run(program, {}));
  const char* prefix = "only PyTorch eager can judge the program, and cannot run it: ";
  if (eager.outcome != Observation::Outcome::kRan) return Invalid(prefix, eager.detail);
  for (const CallObservation& call : eager.calls) {
    if (call.failure) return Invalid(prefix, call.failure->message);
  }
  Observation twin;
  if (const std::optional<Program> other = InOtherPrecision(program)) {
    ASSIGN_OR_RETURN(twin, eager_->Run(*other, {}));
  }
  return WithTolerances(program, std::move(eager), twin);
}

absl::StatusOr<Trial> Baseline::Prepare(Program program) {
  absl::StatusOr<Observation> expected = Evaluate(program, cancel_);
  // The reference runs even so, to refuse what is too large.
  const bool against_eager = absl::IsUnimplemented(expected.status()) ||
                             (judge_ == Judge::kEagerAlways &&
                              (expected.ok() || absl::IsInvalidArgument(expected.status())));
  if (against_eager) expected = RunEager(program);
  RETURN_IF_ERROR(expected.status());
  return Trial{std::move(program), *std::move(expected), against_eager};
}

std::optional<Observation> Baseline::Expect(const Program& program) {
  absl::StatusOr<Trial> trial = Prepare(program);
  if (!trial.ok()) return std::nullopt;
  return std::move(trial->expected);
}

absl::Status AtOrigin(const absl::Status& status, const std::string& origin) {
  if (!absl::IsInvalidArgument(status) && !absl::IsResourceExhausted(status)) return status;
  const bool has_line = !status.message().empty() && absl::ascii_isdigit(status.message().front());
  return Invalid(origin, has_line ? ":" : ": ", status.message());
}

}  // namespace lockstep
