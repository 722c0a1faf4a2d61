#include <cmath>

#include "compiled/cuda/frontend/decompose/decomposition.h"
#include "compiled/cuda/frontend/decompose/promotion.h"
#include "program/limits.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;

template <int kValue>
Results Constant(A a) {
  return {Full(a.trace(), a.TypeOr("dtype", kDefaultFloat), a.Ints("size"), kValue)};
}

template <int kValue>
Results ConstantLike(A a) {
  const Expr x = a.Input();
  return {Full(a.trace(), a.TypeOr("dtype", x.dtype()), x.shape(), kValue)};
}

Results FullOp(A a) {
  const DType dtype = a.TypeOr("dtype", a.Promote({"fill_value"}));
  return {a.As("fill_value", dtype).BroadcastTo(a.Ints("size"))};
}

Results FullLike(A a) {
  const Expr x = a.Input();
  return {a.As("fill_value", a.TypeOr("dtype", x.dtype())).BroadcastTo(x.shape())};
}

Results Arange(A a) {
  const bool integral = !IsFloating(a.Promote({"start", "end", "step"}));
  const DType dtype = a.TypeOr("dtype", integral ? DType::kInt64 : kDefaultFloat);
  const DType exact = IsFloating(dtype) ? DType::kFloat64 : DType::kInt64;
  double count = std::ceil((a.Real("end") - a.Real("start")) / a.Real("step"));
  if (!(count >= 0 && count <= kMaxElements)) {
    a.trace().Reject(Invalid("arange has no valid length"));
    count = 0;
  }
  const Expr steps = Iota(a.trace(), static_cast<int64_t>(count)).To(exact);
  const Expr distance = steps * a.As("step", exact);
  return {(a.As("start", exact) + distance).To(dtype)};
}

Results Eye(A a) {
  const Expr like = Full(a.trace(), DType::kBool, {a.Int("n"), a.Int("m")}, 0);
  const Expr row = like.Positions(0);
  return {(row == like.Positions(1)).To(a.TypeOr("dtype", kDefaultFloat))};
}

void CollectNumbers(const Value& data, std::vector<const Value*>& numbers) {
  if (data.is_number()) numbers.push_back(&data);
  for (const Value& item : data.items) CollectNumbers(item, numbers);
}

Results TensorOp(A a) {
  Shape shape;
  for (const Value* level = &a["data"]; level->is(Arg::Kind::kList); level = level->items.data()) {
    shape.push_back(level->items.size());
    if (level->items.empty()) break;
  }
  std::vector<const Value*> numbers;
  CollectNumbers(a["data"], numbers);
  const DType dtype = a.TypeOr("dtype", ResultType(a.trace(), numbers));
  if (numbers.size() != prim::ElementCount(shape) || dtype == DType::kComplex64) {
    a.trace().Reject(Invalid("the data of a tensor must be a box of real numbers"));
    return {};
  }
  prim::HostTensor tensor = prim::HostTensor::Zeros({dtype, shape});
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Value& number = *numbers[i];
    tensor.Set(i, number.is(Arg::Kind::kFloat) ? prim::BitsFromDouble(dtype, number.real())
                                               : prim::BitsFromInt(dtype, number.literal.integer));
  }
  return {Expr(a.trace(), a.trace().Literal(std::move(tensor)))};
}

}  // namespace

Decompositions FactoryDecompositions() {
  return {
      {"zeros", Constant<0>},
      {"ones", Constant<1>},
      {"full", FullOp},
      {"arange", Arange},
      {"scalar_tensor",
       [](A a) -> Results { return {a.As("s", a.TypeOr("dtype", kDefaultFloat))}; }},
      {"eye", Eye},
      {"tensor", TensorOp},
      {"zeros_like", ConstantLike<0>, ResultLayout::kLikeInput},
      {"ones_like", ConstantLike<1>, ResultLayout::kLikeInput},
      {"full_like", FullLike, ResultLayout::kLikeInput},
  };
}

}  // namespace lockstep::cuda
