#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/draw/hint.h"
#include "generators/wish.h"
#include "program/op_spec.h"

// The op catalogue as the generator reads it: hints parsed, and samplers looked up.
namespace lockstep::gen {

struct Sampler;

// What moves select ops by. Each comes from the spec's category, flags or tags.
enum Trait : uint32_t {
  kWrites = 1U << 0,
  kPointwise = 1U << 1,
  kReduces = 1U << 2,
  kViews = 1U << 3,
  kTakesJagged = 1U << 4,
  kPythonArithmetic = 1U << 5,
  kHasNeutralForm = 1U << 6,
  kKeepsZero = 1U << 7,  // f(0) = 0 for any arguments.
  kSelfInverse = 1U << 8,
};

struct DrawableParam {
  struct Step {
    const Sampler* sampler;  // Null for a term that is the value itself.
    Term term;
  };
  using Steps = std::vector<Step>;

  std::vector<Steps> choices;
  std::vector<Steps> neutral_choices;
  double chance = 1;  // Of being drawn, rather than left at its default.
};

struct DrawableOp {
  static constexpr int kNoPrimary = -1;

  const OpSpec* spec = nullptr;
  int index = 0;     // In DrawableOps().
  int category = 0;  // Equal numbers are one category.
  bool implemented = false;
  uint32_t traits = 0;
  DTypeMask dtypes = 0;
  // The tensor parameter that is drawn first, and that the others are made to fit.
  int primary = kNoPrimary;
  std::vector<DrawableParam> params;
};

absl::StatusOr<DrawableOp> MakeDrawable(const OpSpec& spec);

// Parallel to OpCatalogue().
const std::vector<DrawableOp>& DrawableOps();
const DrawableOp& DrawableOpNamed(absl::string_view name);

// Names the first op whose hints are wrong.
absl::Status CheckHints();

}  // namespace lockstep::gen
