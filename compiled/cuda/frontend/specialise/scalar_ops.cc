#include <cmath>
#include <functional>

#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/specialise/dispatch.h"

// Python numbers are known while a call is traced, so their arithmetic leaves nothing in the graph.
namespace lockstep::cuda {
namespace {

using A = const OpArgs&;

Values Known(Arg number) { return {Value(std::move(number))}; }

bool HasFloat(A a) { return a["a"].is(Arg::Kind::kFloat) || a["b"].is(Arg::Kind::kFloat); }

// Ints are unsigned here so that overflow, which makes a program invalid, is still defined.
template <typename Operator>
Values Arithmetic(A a) {
  if (HasFloat(a)) return Known(Arg::Float(Operator()(a.Real("a"), a.Real("b"))));
  const uint64_t result =
      Operator()(static_cast<uint64_t>(a.Int("a")), static_cast<uint64_t>(a.Int("b")));
  return Known(Arg::Int(static_cast<int64_t>(result)));
}

template <typename Operator>
bool Holds(A a) {
  return HasFloat(a) ? Operator()(a.Real("a"), a.Real("b")) : Operator()(a.Int("a"), a.Int("b"));
}

template <typename Operator>
Values Compare(A a) {
  return Known(Arg::Bool(Holds<Operator>(a)));
}

// Python's divmod: the remainder has the sign of the divisor.
std::pair<Arg, Arg> DivMod(A a) {
  if (a.Real("b") == 0) {
    a.trace().Reject(Invalid("division by zero"));
    return {};
  }
  if (HasFloat(a)) {
    const double x = a.Real("a");
    const double y = a.Real("b");
    const double rest = std::fmod(x, y);
    const int step = rest != 0 && (rest < 0) != (y < 0) ? 1 : 0;
    const double quotient = std::round((x - rest) / y - step);
    return {Arg::Float(quotient == 0 ? std::copysign(0, x / y) : quotient),
            Arg::Float(rest == 0   ? std::copysign(0, y)
                       : step == 1 ? rest + y
                                   : rest)};
  }
  const __int128 x = a.Int("a");
  const int64_t y = a.Int("b");
  const int step = x % y != 0 && (x < 0) != (y < 0) ? 1 : 0;
  return {Arg::Int(static_cast<int64_t>(x / y - step)),
          Arg::Int(static_cast<int64_t>(x % y) + step * y)};
}

Values Negate(A a) {
  if (a["a"].is(Arg::Kind::kFloat)) return Known(Arg::Float(-a.Real("a")));
  return Known(Arg::Int(static_cast<int64_t>(-static_cast<uint64_t>(a.Int("a")))));
}

Values Size(A a) {
  const View x = InputView(a);
  const int64_t dim = a.Dim("dim", x.rank());
  return Known(Arg::Int(HasDim(x, dim) ? x.sizes()[dim] : 0));
}

Values Stride(A a) {
  const View x = InputView(a);
  const int64_t dim = a.Dim("dim", x.rank());
  return Known(Arg::Int(HasDim(x, dim) ? x.layout.strides[dim] : 0));
}

Values Item(A a) {
  const Expr x = a.Input().Reshape({});
  if (!a.trace().ok()) return {};
  const prim::HostTensor element = a.trace().ReadBack(x.id());
  if (IsFloating(x.dtype())) return Known(Arg::Float(element.ToDoubles()[0]));
  const int64_t integer = element.ToInts()[0];
  return Known(x.dtype() == DType::kBool ? Arg::Bool(integer != 0) : Arg::Int(integer));
}

}  // namespace

Handlers ScalarHandlers() {
  return {
      {"size", Size},
      {"numel", [](A a) { return Known(Arg::Int(InputView(a).layout.elements())); }},
      {"stride", Stride},
      {"storage_offset", [](A a) { return Known(Arg::Int(InputView(a).layout.offset)); }},
      {"is_contiguous", [](A a) { return Known(Arg::Bool(IsContiguous(InputView(a).layout))); }},
      {"item", Item},
      {"py_add", Arithmetic<std::plus<>>},
      {"py_sub", Arithmetic<std::minus<>>},
      {"py_mul", Arithmetic<std::multiplies<>>},
      {"py_truediv", [](A a) { return Known(Arg::Float(a.Real("a") / a.Real("b"))); }},
      {"py_floordiv", [](A a) { return Known(DivMod(a).first); }},
      {"py_mod", [](A a) { return Known(DivMod(a).second); }},
      {"py_eq", Compare<std::equal_to<>>},
      {"py_ne", Compare<std::not_equal_to<>>},
      {"py_lt", Compare<std::less<>>},
      {"py_le", Compare<std::less_equal<>>},
      {"py_gt", Compare<std::greater<>>},
      {"py_ge", Compare<std::greater_equal<>>},
      {"py_neg", Negate},
      {"py_min", [](A a) { return Values{a[Holds<std::greater<>>(a) ? "b" : "a"]}; }},
      {"py_max", [](A a) { return Values{a[Holds<std::less<>>(a) ? "b" : "a"]}; }},
  };
}

}  // namespace lockstep::cuda
