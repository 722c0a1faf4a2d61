#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "program/dtype.h"
#include "program/observation.h"

// What the oracles make of two observations.
namespace lockstep {

enum class Verdict : uint8_t {
  kAgree,
  kDiverged,
  kUnsupported,
  kInvalid,
  kInconclusive,  // Nothing diverged, but nearly all elements are undecided.
  kTooLarge,      // Past a limit of the reference, so it was not run.
};
inline constexpr std::array kVerdicts = {Verdict::kAgree,        Verdict::kDiverged,
                                         Verdict::kUnsupported,  Verdict::kInvalid,
                                         Verdict::kInconclusive, Verdict::kTooLarge};

// What a campaign counts in place of kAgree, if it ran only the compiler's optimised graph.
inline constexpr char kScreened[] = "screened";

// Whether the program ran, and enough of it was held against what it must give.
constexpr bool WasCompared(Verdict verdict) {
  return verdict == Verdict::kAgree || verdict == Verdict::kDiverged;
}

// The most serious first.
enum class DivergenceKind : uint8_t {
  kCrash,
  kHang,
  kError,
  kShape,
  kDType,
  kValue,
  kMutation,  // An input's storage after the call.
  kGradient,
  kAlias,
  kAccuracy,  // Within bounds that allow too much, and far from the exact value that eager has.
  kStride,
  kAbsentGradient,  // Absent on one side, all zero on the other.
  kSubnormal,       // Wrong only because subnormal numbers were flushed to zero.
};

const char* VerdictName(Verdict verdict);
const char* KindName(DivergenceKind kind);

// `replay` reports these, but by default they fail no campaign.
constexpr bool IsMinor(DivergenceKind kind) { return kind >= DivergenceKind::kStride; }

// Where a tensor's elements are wrong.
struct ElementDifference {
  static constexpr size_t kMaxMapSize = 4096;

  std::vector<int64_t> sizes;
  std::vector<int64_t> worst_index;
  std::string expected;
  std::string actual;
  double radius = 0;
  int64_t wrong = 0;
  int64_t total = 0;
  std::string map;  // The first kMaxMapSize elements: '.' right, 'X' wrong, '?' undecided.

  size_t FlatWorstIndex() const;
};

struct Divergence {
  DivergenceKind kind = DivergenceKind::kValue;
  int call = 0;
  bool in_backward = false;
  // The output, the input (kGradient, kAbsentGradient) or the storage (kMutation); else -1.
  int index = -1;
  std::string message;  // One line, complete on its own.
  std::string error;    // For kCrash, kHang and kError: the target's own words.
  std::optional<ElementDifference> elements;
  // For kAccuracy and kSubnormal: the kind that says which tensor it is.
  std::optional<DivergenceKind> plain_kind;
};

// The tensor whose elements the divergence is about, or null.
const ObservedTensor* TensorOf(const Observation& observation, const Divergence& divergence);
ObservedTensor* TensorOf(Observation& observation, const Divergence& divergence);

struct ElementCounts {
  int64_t compared = 0;  // Includes the undecided.
  int64_t undecided = 0;

  void Add(const ElementCounts& other) {
    compared += other.compared;
    undecided += other.undecided;
  }
};

struct Comparison {
  Verdict verdict = Verdict::kAgree;
  std::string reason;                   // Why it is not kAgree, divergences aside.
  std::vector<Divergence> divergences;  // Minor ones last, else by call and then by kind.
  ElementCounts values;                 // Outputs, and the elements of input storages.
  ElementCounts gradients;
  std::map<DType, ElementCounts> values_by_dtype;
  std::map<DType, ElementCounts> gradients_by_dtype;
  bool lacks_gradients = false;  // Some were expected, and the target runs no backward pass.

  bool has_only_minor_divergences() const {
    return !divergences.empty() && IsMinor(divergences.front().kind);
  }
  // Unless `count_minor`, minor divergences leave the verdict as it would be without them.
  Verdict CountedVerdict(bool count_minor) const;
  // Keeps the verdict from being kAgree.
  void Doubt(const std::string& why);
};

}  // namespace lockstep
