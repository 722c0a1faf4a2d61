#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace lockstep::reference {

// What one program may take of the reference, over all its calls. Both amounts are counted, not
// measured, so that a program is too large on every machine or on none.
class Budget {
 public:
  static constexpr int64_t kMaxWork = int64_t{1} << 28;  // One unit is about one multiplication.
  static constexpr int64_t kMaxBytes = int64_t{1} << 30;

  // What undoing an op gives back. The tape never shrinks.
  struct Refundable {
    int64_t work = 0;
    int64_t bytes = 0;
    int64_t kept_bytes = 0;
  };

  // Memory that is in use until this goes out of scope.
  class Scratch {
   public:
    Scratch(Budget& budget, int64_t bytes) : budget_(budget), bytes_(bytes) {
      budget_.scratch_bytes_ += bytes_;
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { budget_.scratch_bytes_ -= bytes_; }

   private:
    Budget& budget_;
    int64_t bytes_;
  };

  explicit Budget(const std::atomic<bool>* cancel = nullptr) : cancel_(cancel) {}

  // Releases the last call's memory. The next one is taken to cost as much as each of `alike`
  // calls, itself included, so that a long series is refused at its start.
  void StartCall(int alike);

  // ResourceExhausted once the work or the memory is past its limit; Cancelled once `cancel` is
  // set.
  absl::Status Spend(int64_t work);

  // Memory for the rest of the call, and for its results, which outlive it. The next Spend checks.
  void Hold(int64_t bytes) { used_.bytes += bytes; }
  void Keep(int64_t bytes);

  // The tape grows inside element arithmetic, which returns no status. So this throws when the
  // memory is used up, and whatever may record must run inside Guard.
  void GrowTape(int64_t bytes) {
    tape_bytes_ += bytes;
    if (IsOutOfMemory()) throw TapeFull();
  }
  template <typename Action>
  static auto Guard(const Action& action) -> decltype(action()) {
    try {
      return action();
    } catch (const TapeFull&) {
      return OutOfMemory();
    }
  }

  Refundable used() const { return used_; }
  void RefundTo(Refundable earlier) { used_ = earlier; }

 private:
  struct TapeFull {};

  static absl::Status OutOfMemory();
  bool IsOutOfMemory() const {
    return used_.bytes + tape_bytes_ + scratch_bytes_ + used_.kept_bytes > kMaxBytes;
  }

  const std::atomic<bool>* cancel_;
  int alike_ = 1;
  int64_t work_limit_ = kMaxWork;
  Refundable used_;
  int64_t tape_bytes_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace lockstep::reference
