#pragma once

#include "compiled/cuda/backend/fault.h"

namespace lockstep::cuda::prim::faults {

inline constexpr Fault kFlipIgnored{"flip-ignored", "lower", "A negative step is read forwards."};
inline constexpr Fault kScatterAddOverwrites{"scatter-add-overwrites", "lower",
                                             "An accumulating scatter keeps only the last update."};
inline constexpr Fault kCseIgnoresOffset{"cse-ignores-offset", "simplify",
                                         "Views that differ only in offset are taken as equal."};
inline constexpr Fault kCseTruncatesConstants{
    "cse-truncates-constants", "simplify",
    "Float constants with one integer part are taken as equal."};
inline constexpr Fault kViewChainDropsOffset{"view-chain-drops-offset", "simplify",
                                             "A view of a view loses the offset of the first."};
inline constexpr Fault kForwardingIgnoresPlace{
    "forwarding-ignores-place", "simplify",
    "A read after a write of as many elements gets what was written, wherever it went."};
inline constexpr Fault kOverwriteLosesWrite{"overwrite-loses-write", "simplify",
                                            "A write is taken to cover the one before it."};
inline constexpr Fault kCastRoundTripRemoved{
    "cast-round-trip-removed", "simplify",
    "A float that passes through an integer or bool is not truncated."};
inline constexpr Fault kFusedAcrossThreads{
    "fused-across-threads", "fuse", "A kernel takes in a user that needs other threads' results."};
inline constexpr Fault kFusedUnequalSizes{
    "fused-unequal-sizes", "fuse", "Independent results of different sizes share one launch."};
inline constexpr Fault kLaunchBeforeProducer{
    "launch-before-producer", "fuse",
    "A kernel is launched before the matrix product that it reads."};
inline constexpr Fault kBufferReusedEarly{"buffer-reused-early", "plan_memory",
                                          "A step may write to the buffer that it is reading."};
inline constexpr Fault kBufferFreedAtFirstUse{
    "buffer-freed-at-first-use", "plan_memory",
    "A value with several users is freed after the first."};
inline constexpr Fault kOutputBufferRecycled{
    "output-buffer-recycled", "plan_memory",
    "An output that a later step reads is freed like a temporary."};
inline constexpr Fault kBufferNotGrown{"buffer-not-grown", "plan_memory",
                                       "A reused buffer keeps the size of its first value."};
inline constexpr Fault kMissingBarrier{
    "missing-barrier", "emit",
    "A block reduction reads shared memory without waiting for the warps."};
inline constexpr Fault kScatterMissingBarrier{
    "scatter-missing-barrier", "emit",
    "A scatter applies updates before the base has been copied."};
inline constexpr Fault kHalfAccumulator{"half-accumulator", "emit",
                                        "fp32 sums and products accumulate in fp16."};
inline constexpr Fault kWrongTailMask{
    "wrong-tail-mask", "emit", "The thread just past the end of an elementwise kernel runs too."};
inline constexpr Fault kReductionDropsTail{
    "reduction-drops-tail", "emit",
    "A block reduction skips the last element of a row of odd length."};
inline constexpr Fault kShortShuffle{"short-shuffle", "emit",
                                     "A warp reduction leaves out its upper 16 lanes."};
inline constexpr Fault kGridRoundedDown{"grid-rounded-down", "emit",
                                        "The last, partial block is not launched."};
inline constexpr Fault kWriteFillsGaps{
    "write-fills-gaps", "emit", "A strided write also writes the elements between its steps."};
inline constexpr Fault kInt8Unsigned{"int8-unsigned", "emit", "int8 is held in an unsigned char."};
inline constexpr Fault kGemmTransposeFlag{"gemm-transpose-flag", "cublas",
                                          "A transposed operand is passed as not transposed."};
inline constexpr Fault kGemmBatchStride{"gemm-batch-stride", "cublas",
                                        "Every batch uses the first right-hand matrix."};
inline constexpr Fault kGemmLeadingDimension{"gemm-leading-dimension", "cublas",
                                             "The rows of an operand are taken to be adjacent."};
inline constexpr Fault kGemmAccumulates{
    "gemm-accumulates", "cublas", "beta is 1, so the product is added to what the buffer held."};

inline constexpr Fault kAll[] = {
    kFlipIgnored,           kScatterAddOverwrites,   kCseIgnoresOffset,     kCseTruncatesConstants,
    kViewChainDropsOffset,  kForwardingIgnoresPlace, kOverwriteLosesWrite,  kCastRoundTripRemoved,
    kFusedAcrossThreads,    kFusedUnequalSizes,      kLaunchBeforeProducer, kBufferReusedEarly,
    kBufferFreedAtFirstUse, kOutputBufferRecycled,   kBufferNotGrown,       kMissingBarrier,
    kScatterMissingBarrier, kHalfAccumulator,        kWrongTailMask,        kReductionDropsTail,
    kShortShuffle,          kGridRoundedDown,        kWriteFillsGaps,       kInt8Unsigned,
    kGemmTransposeFlag,     kGemmBatchStride,        kGemmLeadingDimension, kGemmAccumulates};

}  // namespace lockstep::cuda::prim::faults
