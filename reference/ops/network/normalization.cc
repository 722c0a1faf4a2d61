#include <algorithm>
#include <utility>

#include "program/op_spec.h"
#include "reference/numeric/forms.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/network/standardize.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// The optional weight and bias.
class Affine {
 public:
  static absl::StatusOr<Affine> Read(const OpCall& call, const Shape& sizes) {
    Affine affine(call.self().dtype);
    for (auto [name, elements] : {std::pair{"weight", &affine.weight_}, {"bias", &affine.bias_}}) {
      if (call.spec().ParamIndex(name) < 0 || !call.Has(name)) continue;
      Array array = call.Read(name);
      if (array.sizes != sizes || array.dtype != affine.dtype_) {
        return Invalid("`", name, "` must have shape ", ShapeText(sizes), " and the input's dtype");
      }
      *elements = std::move(array.elements);
    }
    return affine;
  }

  // For kernels that sum the gradients of the weight and the bias in OpMath.
  void Share() {
    weight_ = Shared(std::move(weight_));
    bias_ = Shared(std::move(bias_));
  }

  // Element `i` of the lane, under entry `feature` of the weight and the bias.
  Element Apply(const Standardized& lane, int64_t i, int64_t feature) const {
    Element y = lane.forward[i];
    if (!weight_.empty()) {
      const Element weight = UnboundedUnlessFinite(Cast(weight_[feature], y.dtype));
      const Partial partial = [](const Element& g, const Site& at) {
        return g * (at.operand == 0 ? at.b : at.a);
      };
      y = WithFormula(Detached(y) * Detached(weight), partial, {lane.saved[i], weight});
    }
    if (!bias_.empty()) {
      // A kernel may fold the mean into the bias, which rounds it once more.
      y = y + Loosened(Cast(bias_[feature], y.dtype), 1);
    }
    return Cast(y, dtype_);
  }

 private:
  explicit Affine(DType dtype) : dtype_(dtype) {}

  DType dtype_;
  Elements weight_;
  Elements bias_;
};

NormStyle StyleOf(const OpCall& call) {
  const DType dtype = call.self().dtype;
  const DType step = StepDType(call, dtype);
  return {
      .eps = Cast(call.Number("eps"), DType::kFloat64), .step = step, .wide = step, .saved = dtype};
}

// Standardizes each run of `length` elements, in which one feature spans `feature_length`. The
// features start again after `feature_count`.
absl::Status NormalizeRuns(OpCall& call, const NormStyle& style, const Affine& affine,
                           int64_t length, int64_t feature_length, int64_t feature_count) {
  Array array = call.Read("input");
  constexpr int64_t kStepsPerElement = 16;
  RETURN_IF_ERROR(ChargeProduct(call, {array.count(), kStepsPerElement}));
  for (int64_t first = 0; first < array.count(); first += length) {
    const auto run = array.elements.begin() + first;
    const Standardized lane = Standardize(Elements(run, run + length), style);
    for (int64_t i = 0; i < length; ++i) {
      run[i] = affine.Apply(lane, i, (first + i) / feature_length % feature_count);
    }
  }
  return call.Return(std::move(array));
}

absl::StatusOr<Affine> ReadTrailingAffine(const OpCall& call) {
  const Shape normalized = call.Ints("normalized_shape");
  const Shape& sizes = call.self().sizes();
  if (normalized.empty() || normalized.size() > sizes.size() ||
      !std::equal(normalized.rbegin(), normalized.rend(), sizes.rbegin())) {
    return Invalid("shape ", ShapeText(sizes), " does not end in ", ShapeText(normalized));
  }
  return Affine::Read(call, normalized);
}

absl::Status LayerNorm(OpCall& call) {
  ASSIGN_OR_RETURN(const Affine affine, ReadTrailingAffine(call));
  const int64_t length = ElementCount(call.Ints("normalized_shape"));
  return NormalizeRuns(call, StyleOf(call), affine, length, 1, length);
}

absl::Status RmsNorm(OpCall& call) {
  ASSIGN_OR_RETURN(Affine affine, ReadTrailingAffine(call));
  affine.Share();
  NormStyle style = StyleOf(call);
  style.centred = false;
  if (!call.Has("eps")) {
    style.eps = Exact(call.self().dtype == DType::kFloat64 ? 0x1p-52 : 0x1p-23, DType::kFloat64);
  }
  // Some releases round to the input's dtype before they apply the weight.
  if (call.Has("weight")) style.step = call.self().dtype;
  style.saved = style.step;
  const int64_t length = ElementCount(call.Ints("normalized_shape"));
  return NormalizeRuns(call, style, affine, length, 1, length);
}

// The number of elements that a channel of one batch entry has.
absl::StatusOr<int64_t> ChannelArea(const OpCall& call) {
  const Shape& sizes = call.self().sizes();
  if (sizes.size() < 2) return Invalid("the input needs a batch and a channel dimension");
  if (ElementCount(sizes) == 0) return Invalid("the input is empty");
  return ElementCount(Shape(sizes.begin() + 2, sizes.end()));
}

absl::Status GroupNorm(OpCall& call) {
  ASSIGN_OR_RETURN(const int64_t area, ChannelArea(call));
  const int64_t channels = call.self().sizes()[1];
  const int64_t groups = call.Int("num_groups");
  if (groups < 1 || channels % groups != 0) {
    return Invalid(channels, " channels do not make ", groups, " groups");
  }
  if (call.self().layout.count() == groups) return Invalid("each group has only one value");
  ASSIGN_OR_RETURN(Affine affine, Affine::Read(call, {channels}));
  affine.Share();
  NormStyle style = StyleOf(call);
  style.raw_moments = true;
  return NormalizeRuns(call, style, affine, channels / groups * area, area, channels);
}

absl::Status CheckRunningStatistic(const OpCall& call, const char* name) {
  const Tensor& statistic = call.TensorArg(name);
  if (statistic.sizes() != Shape{call.self().sizes()[1]} || statistic.dtype != call.self().dtype) {
    return Invalid("`", name, "` must have an element for each channel, in the input's dtype");
  }
  if (statistic.tracked() != 0) return Invalid("`", name, "` requires a gradient");
  if (!call.Bool("training")) return absl::OkStatus();
  if (call.machine().mode.depth() > 1) return Invalid("it updates `", name, "` inside a transform");
  for (const Tensor* other : call.tensors()) {
    if (other != &statistic && &other->memory() == &statistic.memory()) {
      return Invalid("`", name, "` may overlap another argument");
    }
  }
  return absl::OkStatus();
}

absl::Status UpdateRunningStatistic(const OpCall& call, const char* name, const Elements& batch) {
  const DType dtype = call.self().dtype;
  const Element momentum = Cast(call.Number("momentum"), dtype);
  Elements running = call.Read(name).elements;
  for (size_t c = 0; c < running.size(); ++c) {
    running[c] = Loosened((1 - momentum) * running[c] + momentum * Cast(batch[c], dtype), 2);
  }
  return call.machine().Write(call.TensorArg(name), running, {});
}

absl::Status UpdateRunningStatistics(const OpCall& call, const std::vector<Elements>& lanes,
                                     const NormStyle& style) {
  Elements means;
  Elements variances;
  for (const Elements& lane : lanes) {
    const Moments moments = MomentsOf(Detached(lane), style);
    const auto count = static_cast<double>(lane.size());
    // The sum of squares is kept in the input's dtype.
    const Element squares = Cast(moments.variance * count, call.self().dtype);
    means.push_back(UnboundedUnlessFinite(moments.mean));
    variances.push_back(UnboundedUnlessFinite(squares / (count - 1)));
  }
  RETURN_IF_ERROR(UpdateRunningStatistic(call, "running_mean", means));
  return UpdateRunningStatistic(call, "running_var", variances);
}

absl::Status BatchNorm(OpCall& call) {
  ASSIGN_OR_RETURN(const int64_t area, ChannelArea(call));
  Array array = call.Read("input");
  const int64_t channels = array.sizes[1];
  const bool training = call.Bool("training");
  const bool has_running = call.Has("running_mean");
  if (has_running != call.Has("running_var") || (!training && !has_running)) {
    return Invalid("it needs both running statistics");
  }
  if (training && array.count() == channels) return Invalid("each channel has only one value");
  if (!(call.Number("eps").low() > 0)) return Invalid("`eps` must be positive");
  ASSIGN_OR_RETURN(Affine affine, Affine::Read(call, {channels}));
  affine.Share();
  // The CPU kernel for strided inputs rounds at every step.
  NormStyle style = StyleOf(call);
  style.step = array.dtype;

  std::vector<bool> along(array.rank(), true);
  along[1] = false;
  const std::vector<Elements> lanes = Lanes(array, along);
  Elements means;
  Elements variances;
  if (has_running) {
    RETURN_IF_ERROR(CheckRunningStatistic(call, "running_mean"));
    RETURN_IF_ERROR(CheckRunningStatistic(call, "running_var"));
    means = call.Read("running_mean").elements;
    variances = call.Read("running_var").elements;
    if (training) RETURN_IF_ERROR(UpdateRunningStatistics(call, lanes, style));
  }
  for (int64_t c = 0; c < channels; ++c) {
    const Standardized lane =
        training ? Standardize(lanes[c], style)
                 : StandardizeBy(lanes[c], {UnboundedUnlessFinite(means[c]), variances[c]}, style);
    for (int64_t i = 0; i < lanes[c].size(); ++i) {
      array.elements[(i / area * channels + c) * area + i % area] = affine.Apply(lane, i, c);
    }
  }
  return call.Return(std::move(array));
}

constexpr OpEntry kOps[] = {
    {"layer_norm", LayerNorm, Backward::kSavesInputs},
    {"rms_norm", RmsNorm},
    {"group_norm", GroupNorm, Backward::kSavesInputs},
    {"batch_norm", BatchNorm, Backward::kSavesInputs},
};

}  // namespace

OpTable NormalizationOps() { return kOps; }

}  // namespace lockstep::reference
