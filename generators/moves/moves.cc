#include "generators/moves/moves.h"

#include "generators/builder.h"
#include "generators/weights.h"
#include "program/op_spec.h"

namespace lockstep::gen {
namespace {

constexpr bool kRegion = true;
constexpr bool kCompanion = false;

constexpr Move kMoves[] = {
    {"single_op", WriteSingleOp},
    {"fusable_chain", WriteFusableChain},
    {"view_chain", WriteViewChain},
    {"near_no_op", WriteNearNoOp},
    {"round_trip", WriteRoundTrip},
    {"shared_subexpression", WriteSharedSubexpression},
    {"scalar_arithmetic", WriteScalarArithmetic},
    {"no_grad", WriteNoGrad, {}, kRegion},

    {"in_place", WriteInPlace, Family::kMutation},
    {"write_through_views", WriteThroughViews, Family::kMutation},
    {"write_between_reads", WriteBetweenReads, Family::kMutation},
    {"write_to_overlap", WriteToOverlappingInput, Family::kMutation},

    {"cond", WriteCond, Family::kControlFlow, kRegion},
    {"while_loop", WriteWhileLoop, Family::kControlFlow, kRegion},
    {"scan", WriteScan, Family::kControlFlow, kRegion},

    {"vmap", WriteVmap, Family::kVmap, kRegion},
    {"grad", WriteGrad, Family::kVmap, kRegion, kCompanion},
    {"jvp", WriteJvp, Family::kVmap, kRegion, kCompanion},
    {"jacfwd", WriteJacfwd, Family::kVmap, kRegion, kCompanion},

    {"library_op", WriteLibraryOp, Family::kCustomOps, kRegion},
    {"autograd_function", WriteAutogradFunction, Family::kCustomOps, kRegion},

    {"jagged", WriteJagged, Family::kNested},

    {.name = "block", .write = WriteBlock, .is_block = true},
    {.name = "writing_block",
     .write = WriteWritingBlock,
     .family = Family::kMutation,
     .is_block = true},
};

// About what one move of a family adds.
constexpr double kOpsPerFamily = 4;

std::vector<double> MoveWeights(Builder& builder, const FamilySet& missing, int remaining) {
  const bool in_body = builder.depth() == 0;
  const bool urgent =
      in_body && builder.random().Chance(kOpsPerFamily * static_cast<double>(missing.count()) /
                                         std::max(remaining, 1));
  std::vector<double> weights = builder.weights().moves;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Move& move = kMoves[i];
    const bool is_missing = move.family && missing[static_cast<size_t>(*move.family)];
    const bool unplanned = (move.family && !builder.plan().has(*move.family)) ||
                           (move.is_block && !builder.plan().blocks);
    const bool too_deep = move.opens_region && builder.depth() >= builder.profile().max_depth;
    const bool helps = is_missing && (move.supplies_family || remaining >= kOpsPerFamily);
    if (unplanned || too_deep || (urgent && !helps)) weights[i] = 0;
    // Families are to meet, so one that is still missing is likelier inside another.
    if (is_missing && move.supplies_family && !in_body) weights[i] *= 8;
    if (move.opens_region && !is_missing && remaining < kOpsPerFamily) weights[i] *= 0.5;
  }
  return weights;
}

}  // namespace

std::span<const Move> Moves() { return kMoves; }

void Grow(Builder& builder, int ops) {
  const int goal = builder.op_count() + ops;
  const bool in_body = builder.depth() == 0;
  for (int tries_left = 4 * ops + (in_body ? 20 : 2); tries_left > 0; --tries_left) {
    const FamilySet missing = builder.plan().families & ~builder.families_written();
    const int remaining = goal - builder.op_count();
    if (remaining <= 0 && (!in_body || missing.none())) return;
    const int chosen = PickWeighted(builder.random(), MoveWeights(builder, missing, remaining));
    if (chosen >= 0) builder.Try([&] { return kMoves[chosen].write(builder); });
  }
}

std::vector<std::string> ContextNames() {
  std::vector<std::string> names = {"library_op", "autograd_function", "rule", "hook", "data_sized",
                                    "holes",      "jagged_gradient"};
  for (const OpSpec& spec : OpCatalogue()) {
    if (spec.regions > 0) names.push_back(spec.name);
  }
  return names;
}

}  // namespace lockstep::gen
