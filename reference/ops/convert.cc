#include <algorithm>

#include "reference/numeric/functions.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

// The same Python tensor, though as a jagged value's offsets it counts as another.
absl::Status ReturnSelf(OpCall& call) {
  Tensor same = call.self();
  same.object = 0;
  return call.ReturnValue(Value::Of(same));
}

absl::Status To(OpCall& call) {
  const DType source = call.self().dtype;
  const DType dtype = call.DTypeOr(source);
  if (dtype == source) return ReturnSelf(call);
  ASSIGN_OR_RETURN(Array result, Convert(call.Read("input"), dtype));
  // vmap casts what does not vary once, so the batch's gradients are summed in the new dtype.
  const bool is_batched = call.machine().mode.LevelsOf(Mode::LevelKind::kBatch) != 0;
  if (is_batched && IsFloating(dtype) && ByteWidth(dtype) <= ByteWidth(source)) {
    const Element slope = Loosened(Exact(1, dtype), 1);
    for (Element& x : result.elements) x = WithWeights(Detached(x), {&x, 1}, {&slope, 1});
  }
  return call.Return(std::move(result));
}

absl::Status Clone(OpCall& call) {
  RETURN_IF_ERROR(call.Return(call.Read("input")));
  Value copy = std::move(call.TakeResults().front());
  if (call.self().trust == LayoutTrust::kFixed && copy.tensor.trust == LayoutTrust::kEager) {
    copy.tensor.trust = LayoutTrust::kFixed;
  }
  return call.ReturnValue(std::move(copy));
}

absl::Status Contiguous(OpCall& call) {
  const Tensor& self = call.self();
  if (self.trust != LayoutTrust::kUnknown && self.batched == 0) {
    return self.layout.IsContiguous() ? ReturnSelf(call) : call.Return(call.Read("input"));
  }
  RETURN_IF_ERROR(call.ReturnMayAlias(call.Read("input"), self));
  Value result = std::move(call.TakeResults().front());
  if (self.batched == 0) result.tensor.trust = LayoutTrust::kEager;
  result.tensor.may_be_expanded = self.batched != 0 && self.may_overlap_itself();
  return call.ReturnValue(std::move(result));
}

Tensor DetachedView(const Tensor& tensor) {
  Tensor view = tensor;
  view.object = 0;
  view.detached = true;
  return view;
}

absl::Status ViewDType(OpCall& call) {
  Tensor view = DetachedView(call.self());
  view.dtype = call.DTypeOr(view.dtype);
  if (view.dtype == DType::kBool) return Invalid("not every byte is a bool");
  const int from = ByteWidth(call.self().dtype);
  const int to = ByteWidth(view.dtype);
  if (from == to) return call.ReturnView(view);

  Layout& layout = view.layout;
  const bool has_unit_size = std::count(layout.sizes.begin(), layout.sizes.end(), 1) > 0;
  if (view.trust < (has_unit_size ? LayoutTrust::kFixed : LayoutTrust::kEager) ||
      view.batched != 0) {
    return Invalid("changing the width needs known strides");
  }
  if (layout.count() == 0 || layout.rank() == 0 || layout.strides.back() != 1) {
    return Invalid("changing the width needs a last dimension of stride 1");
  }
  std::vector<int64_t*> scaled = {&layout.sizes.back(), &layout.offset};
  for (int dim = 0; dim + 1 < layout.rank(); ++dim) scaled.push_back(&layout.strides[dim]);
  for (int64_t* count : scaled) {
    if (*count * from % to != 0) return Invalid("a size, stride or offset does not divide evenly");
    *count = *count * from / to;
  }
  RETURN_IF_ERROR(CheckSizes(layout.sizes));
  // It has no gradient, and its elements no longer match those of a leaf.
  if (view.history->by_element) view.history = std::make_shared<History>();
  return call.ReturnView(view);
}

absl::Status Polar(OpCall& call) {
  const DType dtype = DType::kFloat32;
  if (call.self().dtype != dtype || call.TensorArg("angle").dtype != dtype) {
    return Invalid("both operands must be float32");
  }
  ASSIGN_OR_RETURN(const std::vector<Array> x,
                   BroadcastOperands(call, {&call.Arg("abs"), &call.Arg("angle")}, dtype));
  Array parts{dtype, x[0].sizes};
  parts.sizes.push_back(2);
  for (int64_t i = 0; i < x[0].count(); ++i) {
    // PyTorch's derivative takes the direction from the result, which needs a positive length
    // whose square neither overflows nor underflows.
    const Element& given = x[0].elements[i];
    const bool has_direction = given.low() > 0x1p-62 && given.high() < 0x1p62;
    const Element slope = has_direction ? Loosened(Exact(1, dtype), 32) : Unbounded(dtype);
    const Element length =
        WithWeights(given.finite() ? given : Unbounded(dtype), {&given, 1}, {&slope, 1});
    parts.elements.push_back(length * Cos(x[1].elements[i]));
    parts.elements.push_back(length * Sin(x[1].elements[i]));
  }
  RETURN_IF_ERROR(call.Return(std::move(parts)));
  Value result = std::move(call.TakeResults().front());
  result.tensor.dtype = DType::kComplex64;
  result.tensor.layout = Layout::Contiguous(x[0].sizes);
  return call.ReturnValue(std::move(result));
}

template <int kPart>
absl::Status ComplexPart(OpCall& call) {
  return call.ReturnView(ViewOf(ViewAsReal(call.self()),
                                [](const Layout& layout) { return Selected(layout, -1, kPart); }));
}

constexpr OpEntry kOps[] = {
    {"to", To, kSavesNothing, kPreserved},
    {"clone", Clone, kSavesNothing, kPreserved},
    {"contiguous", Contiguous, kSavesNothing, kFactory},
    {"detach", [](OpCall& call) { return call.ReturnView(DetachedView(call.self())); }},
    {"view_dtype", ViewDType},
    {"polar", Polar},
    {"view_as_real", [](OpCall& call) { return call.ReturnView(ViewAsReal(call.self())); }},
    {"real", ComplexPart<0>},
    {"imag", ComplexPart<1>},
};

}  // namespace

OpTable ConvertOps() { return kOps; }

}  // namespace lockstep::reference
