#pragma once

#include "compiled/cuda/backend/fault.h"

namespace lockstep::cuda::faults {

// Decomposition.
inline constexpr Fault kAlphaIgnored{"alpha-ignored", "trace", "add and sub drop their alpha."};
inline constexpr Fault kRemainderAsFmod{"remainder-as-fmod", "trace",
                                        "remainder takes the sign of the dividend."};
inline constexpr Fault kAccumulateIgnored{"accumulate-ignored", "trace",
                                          "index_put and scatter_add overwrite instead of adding."};
// Functionalisation.
inline constexpr Fault kWriteDropsOffset{
    "write-drops-offset", "trace", "A write through a view starts at its base's first element."};
inline constexpr Fault kViewWriteLost{
    "view-write-lost", "trace", "A write to a view of part of a tensor never reaches the tensor."};
inline constexpr Fault kCloneElided{"clone-elided", "trace", "clone returns its input."};
// Differentiation.
inline constexpr Fault kFanInOverwrites{
    "fan-in-overwrites", "trace", "A value with several uses gets the derivative of only one."};
inline constexpr Fault kOverwrittenKeepsGradient{
    "overwritten-keeps-gradient", "trace", "Elements that a write replaced still get a gradient."};
inline constexpr Fault kBroadcastGradientNotSummed{
    "broadcast-gradient-not-summed", "trace",
    "A broadcast operand gets the gradient of its first copy."};
inline constexpr Fault kSecondTangentDropped{
    "second-tangent-dropped", "trace",
    "Forward mode ignores the second operand of a pointwise op."};
inline constexpr Fault kHookSkipped{"hook-skipped", "trace", "Gradient hooks never run."};
// Custom ops.
inline constexpr Fault kCustomMutationLost{"custom-mutation-lost", "trace",
                                           "A custom op writes to copies of its arguments."};
inline constexpr Fault kCustomVmapRuleIgnored{
    "custom-vmap-rule-ignored", "trace", "A custom op runs on each entry despite its vmap rule."};
inline constexpr Fault kCustomBackwardIgnored{
    "custom-backward-ignored", "trace",
    "A custom op's backward rule is taken to give no gradient."};
// Control flow.
inline constexpr Fault kScanReverseIgnored{"scan-reverse-ignored", "trace",
                                           "A reversed scan runs forwards."};
inline constexpr Fault kLoopRunsOnce{"loop-runs-once", "trace",
                                     "while_loop stops after its first trip."};
// Jagged values.
inline constexpr Fault kJaggedRowShort{"jagged-row-short", "trace",
                                       "The last row of a jagged tensor loses its last value."};
inline constexpr Fault kJaggedStartsPacked{"jagged-starts-packed", "trace",
                                           "Rows are taken to follow one another, without holes."};
// vmap.
inline constexpr Fault kOutDimIgnored{"out-dim-ignored", "trace",
                                      "vmap leaves the batch in dimension 0."};
inline constexpr Fault kBatchReadsFirstEntry{
    "batch-reads-first-entry", "batch", "A batched view or gather reads entry 0 for every entry."};
inline constexpr Fault kBatchDimMisplaced{
    "batch-dim-misplaced", "batch",
    "A batched reduction's result is read as if the batch came last."};
// Guards.
inline constexpr Fault kGuardIgnoresLayout{
    "guard-ignores-layout", "guard", "A call with other strides or offsets reuses the artifact."};
inline constexpr Fault kGuardIgnoresScalars{
    "guard-ignores-scalars", "guard", "A call with other Python numbers reuses the artifact."};
inline constexpr Fault kStaleBranch{"stale-branch", "guard",
                                    "A later call follows the branches that the first one took."};

inline constexpr Fault kAll[] = {kAlphaIgnored,
                                 kRemainderAsFmod,
                                 kAccumulateIgnored,
                                 kWriteDropsOffset,
                                 kViewWriteLost,
                                 kCloneElided,
                                 kFanInOverwrites,
                                 kOverwrittenKeepsGradient,
                                 kBroadcastGradientNotSummed,
                                 kSecondTangentDropped,
                                 kHookSkipped,
                                 kCustomMutationLost,
                                 kCustomVmapRuleIgnored,
                                 kCustomBackwardIgnored,
                                 kScanReverseIgnored,
                                 kLoopRunsOnce,
                                 kJaggedRowShort,
                                 kJaggedStartsPacked,
                                 kOutDimIgnored,
                                 kBatchReadsFirstEntry,
                                 kBatchDimMisplaced,
                                 kGuardIgnoresLayout,
                                 kGuardIgnoresScalars,
                                 kStaleBranch};

}  // namespace lockstep::cuda::faults
