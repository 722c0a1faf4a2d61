#include "reference/budget.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace lockstep::reference {

void Budget::StartCall(int alike) {
  alike_ = alike;
  work_limit_ = used_.work + (kMaxWork - used_.work) / alike;
  used_.bytes = 0;
  tape_bytes_ = 0;
}

absl::Status Budget::Spend(int64_t work) {
  if (cancel_ != nullptr && *cancel_) return absl::CancelledError("interrupted");
  used_.work += std::min(work, kMaxWork + 1);
  if (used_.work > work_limit_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the program is past the reference's limit on work, ", kMaxWork, " steps for all calls"));
  }
  return IsOutOfMemory() ? OutOfMemory() : absl::OkStatus();
}

void Budget::Keep(int64_t bytes) {
  used_.kept_bytes += bytes;
  Hold(bytes * (alike_ - 1));
}

absl::Status Budget::OutOfMemory() {
  return absl::ResourceExhaustedError(absl::StrCat(
      "the program is past the reference's limit on memory, ", kMaxBytes >> 20, " MiB"));
}

}  // namespace lockstep::reference
