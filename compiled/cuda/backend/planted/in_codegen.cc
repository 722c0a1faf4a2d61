#include <algorithm>
#include <optional>

#include "absl/strings/str_replace.h"
#include "compiled/cuda/backend/planted/faults.h"
#include "compiled/cuda/backend/planted/plant.h"
#include "compiled/cuda/device/device.h"

namespace lockstep::cuda::prim {
namespace {

struct SourceEdit {
  Fault fault;
  std::optional<StepKind> only_in;
  const char* right;
  const char* wrong;
};

constexpr SourceEdit kSourceEdits[] = {
    {faults::kMissingBarrier, StepKind::kBlockReduce, "__syncthreads();", ""},
    {faults::kScatterMissingBarrier, StepKind::kScatter, "__syncthreads();", ""},
    {faults::kHalfAccumulator, std::nullopt, "float total",
     "struct { float x; __device__ operator float() const { return x; } "
     "__device__ void operator=(float y) { x = from_float16(to_float16(y)); } } total"},
    {faults::kWrongTailMask, StepKind::kElementwise, "if (i >= ", "if (i > "},
    {faults::kReductionDropsTail, StepKind::kBlockReduce, " < n0; ", " < n0 / 2 * 2; "},
    {faults::kShortShuffle, StepKind::kBlockReduce, "distance = 16", "distance = 8"},
    {faults::kWriteFillsGaps, std::nullopt, " && !v", " && ~v"},
    {faults::kInt8Unsigned, std::nullopt, "i8", "u8"},
};

}  // namespace

void PlantInKernel(const PlantedFault& fault, StepKind kind, Kernel& kernel) {
  for (const SourceEdit& edit : kSourceEdits) {
    if (fault.Is(edit.fault) && edit.only_in.value_or(kind) == kind) {
      absl::StrReplaceAll({{edit.right, edit.wrong}}, &kernel.source);
    }
  }
  if (fault.Is(faults::kGridRoundedDown) && kind == StepKind::kElementwise) {
    const int64_t elements = kernel.arguments[0].bits;
    kernel.blocks = std::max<int64_t>(1, elements / kernel.threads);
  }
}

void PlantInGemm(const PlantedFault& fault, GemmArgs& args) {
  if (fault.Is(faults::kGemmTransposeFlag) && args.transpose_a) {
    args.transpose_a = false;
    args.lda = args.m;
  }
  if (fault.Is(faults::kGemmBatchStride)) args.stride_a = 0;
  if (fault.Is(faults::kGemmLeadingDimension)) {
    args.lda = args.transpose_a ? args.k : args.m;
    args.ldb = args.transpose_b ? args.n : args.k;
  }
  if (fault.Is(faults::kGemmAccumulates)) args.beta = 1;
}

}  // namespace lockstep::cuda::prim
