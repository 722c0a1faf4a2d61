#include <algorithm>

#include "reference/numeric/division.h"
#include "reference/numeric/functions.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/reduce.h"
#include "reference/ops/selection.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

// Makes an element of the result from the old one and those sent to it.
using Combine = std::function<Element(const Element& old, Elements sent)>;

absl::StatusOr<Array> ReadSource(const OpCall& call, const char* name) {
  if (call.TensorArg(name).dtype != call.self().dtype)
    return Invalid("`", name, "` must have the input's dtype");
  return call.Read(name);
}

absl::Status ReturnPut(OpCall& call, const std::vector<int64_t>& positions, const Elements& values,
                       bool repeats_agree = false) {
  Array result = call.Read("input");
  RETURN_IF_ERROR(Put(result, positions, values, repeats_agree));
  return call.Return(std::move(result));
}

absl::Status ReturnFilled(OpCall& call, const Selection& selection, const Element& number) {
  ASSIGN_OR_RETURN(const Element filler, NumberAs(number, call.self().dtype));
  return ReturnPut(call, selection.positions, Elements(selection.positions.size(), filler),
                   /*repeats_agree=*/true);
}

absl::Status ReturnCombined(OpCall& call, const Selection& selection, const Elements& values,
                            const Combine& combine, bool combines_untouched = false) {
  Array result = call.Read("input");
  std::vector<Elements> sent(result.count());
  for (size_t i = 0; i < values.size(); ++i) sent[selection.positions[i]].push_back(values[i]);
  for (size_t i = 0; i < sent.size(); ++i) {
    if (combines_untouched || !sent[i].empty())
      result.elements[i] = combine(result.elements[i], std::move(sent[i]));
  }
  return call.Return(std::move(result));
}

Element AddAll(const Element& old, Elements sent) {
  sent.push_back(old);
  return NarrowSum(sent, old.dtype);
}

absl::Status IndexPut(OpCall& call) {
  ASSIGN_OR_RETURN(const Subscript subscript, ApplySubscript(call, call.Arg("indices").items));
  if (!subscript.selection) return Invalid("it needs an index");
  ASSIGN_OR_RETURN(Array values, ReadSource(call, "values"));
  ASSIGN_OR_RETURN(values, Broadcast(std::move(values), subscript.selection->sizes));
  if (call.Bool("accumulate"))
    return ReturnCombined(call, *subscript.selection, values.elements, AddAll);
  return ReturnPut(call, subscript.selection->positions, values.elements);
}

// The corner of `src` that has the index's shape.
absl::StatusOr<Elements> ScatterSource(const OpCall& call) {
  ASSIGN_OR_RETURN(const Array source, ReadSource(call, "src"));
  const Shape& sizes = call.TensorArg("index").sizes();
  const bool fits =
      sizes.size() == source.sizes.size() &&
      std::equal(sizes.begin(), sizes.end(), source.sizes.begin(), std::less_equal<>());
  if (!fits) return Invalid("`index` does not fit in `src`");
  if (sizes != source.sizes && call.machine().Tracked(call.TensorArg("src")) != 0) {
    return Invalid("the gradient needs `src` and `index` of one shape");
  }
  return Viewed(source, {sizes, source.layout().strides}).elements;
}

absl::Status Scatter(OpCall& call) {
  ASSIGN_OR_RETURN(const Selection selection, SelectAlongDim(call));
  if (call.Arg("src").is_number()) return ReturnFilled(call, selection, call.Number("src"));
  ASSIGN_OR_RETURN(const Elements values, ScatterSource(call));
  return ReturnPut(call, selection.positions, values);
}

absl::Status ScatterCombined(OpCall& call, const Combine& combine,
                             bool combines_untouched = false) {
  ASSIGN_OR_RETURN(const Selection selection, SelectAlongDim(call));
  ASSIGN_OR_RETURN(const Elements values, ScatterSource(call));
  return ReturnCombined(call, selection, values, combine, combines_untouched);
}

Element ScatteredProduct(const Elements& factors, DType dtype) {
  return WithLanePull(
      ProductValue(factors, dtype), factors,
      [](const Elements& x, const Element& y, const Element& g) {
        Elements gradients;
        for (size_t i = 0; i < x.size(); ++i) {
          Element others = g;
          for (size_t j = 0; j < x.size() && x[i].is(0); ++j)
            others = j == i ? others : others * x[j];
          gradients.push_back(x[i].is(0) ? Loosened(others, x.size()) : g * y / x[i]);
        }
        return gradients;
      });
}

Element ScatteredMean(const Elements& terms, DType dtype) {
  const Element count = Constant(terms.size(), dtype);
  if (IsFloating(dtype)) return NarrowSum(terms, dtype) / count;
  // PyTorch counts in the tensor's dtype.
  if (count.value != terms.size()) return Unbounded(dtype);
  return WholeQuotient(NarrowSum(terms, dtype), count, Rounding::kFloor);
}

absl::Status ScatterReduce(OpCall& call) {
  const std::string& reduce = call.String("reduce");
  const bool include_self = call.Bool("include_self");
  const Combine combine = [&](const Element& old, Elements sent) {
    if (include_self || sent.empty()) sent.push_back(old);
    if (reduce == "sum") return NarrowSum(sent, old.dtype);
    if (reduce == "prod") return ScatteredProduct(sent, old.dtype);
    if (reduce == "mean") return ScatteredMean(sent, old.dtype);
    const Element extreme =
        Extremum(sent, reduce == "amax" ? Extreme::kMax : Extreme::kMin, TieGradient::kSplit);
    if (include_self || Equal(old, extreme) == Truth::kNo) return extreme;
    // PyTorch counts an excluded element among those that share the gradient.
    const Element share = Between(0, 1, old.dtype);
    return WithWeights(extreme, {&extreme, 1}, {&share, 1});
  };
  // The product's backward divides the result by the input everywhere.
  return ScatterCombined(call, combine, /*combines_untouched=*/reduce == "prod");
}

absl::StatusOr<Array> SliceSource(const OpCall& call, const Selection& selection) {
  ASSIGN_OR_RETURN(Array source, ReadSource(call, "source"));
  if (source.sizes != selection.sizes) {
    return Invalid("`source` must have shape ", ShapeText(selection.sizes));
  }
  return source;
}

absl::Status IndexAdd(OpCall& call) {
  ASSIGN_OR_RETURN(const Selection selection, SelectSlices(call));
  ASSIGN_OR_RETURN(Array source, SliceSource(call, selection));
  ASSIGN_OR_RETURN(const Element alpha, Coefficient(call.Number("alpha"), source.dtype));
  for (Element& element : source.elements) element = element * alpha;
  return ReturnCombined(call, selection, source.elements, AddAll);
}

absl::StatusOr<Selection> SelectSlicesByInt64(const OpCall& call, bool wrap) {
  if (call.TensorArg("index").dtype != DType::kInt64) return Invalid("`index` must be int64");
  return SelectSlices(call, wrap);
}

absl::Status IndexCopy(OpCall& call) {
  ASSIGN_OR_RETURN(const Selection selection, SelectSlicesByInt64(call, /*wrap=*/false));
  ASSIGN_OR_RETURN(const Array source, SliceSource(call, selection));
  return ReturnPut(call, selection.positions, source.elements);
}

absl::Status IndexFill(OpCall& call) {
  ASSIGN_OR_RETURN(const Selection selection, SelectSlicesByInt64(call, /*wrap=*/true));
  return ReturnFilled(call, selection, call.Number("value"));
}

absl::Status MaskedScatter(OpCall& call) {
  if (call.TensorArg("mask").dtype != DType::kBool) return Invalid("the mask must be bool");
  ASSIGN_OR_RETURN(const Array source, ReadSource(call, "source"));
  ASSIGN_OR_RETURN(const Shape sizes,
                   BroadcastShapes(call.self().sizes(), call.TensorArg("mask").sizes()));
  ASSIGN_OR_RETURN(const Array mask, Broadcast(call.Read("mask"), sizes));
  ASSIGN_OR_RETURN(const std::vector<int64_t> flags, ExactIntegers(mask));
  ASSIGN_OR_RETURN(Array result, Broadcast(call.Read("input"), sizes));
  int64_t used = 0;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] == 0) continue;
    if (used == source.count()) return Invalid("`source` has too few elements");
    result.elements[i] = source.elements[used++];
  }
  return call.Return(std::move(result));
}

// `view` is a view of the input's contiguous form.
absl::Status ScatterIntoView(OpCall& call, const absl::StatusOr<Layout>& view) {
  RETURN_IF_ERROR(view.status());
  if (call.TensorArg("src").sizes() != view->sizes)
    return Invalid("`src` must have shape ", ShapeText(view->sizes));
  ASSIGN_OR_RETURN(const Array source, ReadSource(call, "src"));
  return ReturnPut(call, view->Positions(), source.elements);
}

Layout Whole(const OpCall& call) { return Layout::Contiguous(call.self().sizes()); }

absl::Status SelectScatter(OpCall& call) {
  return ScatterIntoView(call, Selected(Whole(call), call.Int("dim"), call.Int("index")));
}

absl::Status SliceScatter(OpCall& call) {
  return ScatterIntoView(call, Sliced(Whole(call), call.Int("dim"), call.OptionalInt("start"),
                                      call.OptionalInt("end"), call.Int("step")));
}

absl::Status DiagonalScatter(OpCall& call) {
  return ScatterIntoView(
      call, Diagonal(Whole(call), call.Int("offset"), call.Int("dim1"), call.Int("dim2")));
}

absl::Status AsStridedScatter(OpCall& call) {
  // For any other input, PyTorch's forward and backward read the strides differently.
  const Tensor& self = call.self();
  if (self.trust != LayoutTrust::kFixed || call.Batched() != 0 || !self.layout.IsContiguous() ||
      self.layout.offset != 0) {
    return Invalid("it needs a contiguous input at offset 0, which an input or a copy fixes");
  }
  const Layout view{call.Ints("size"), call.Ints("stride"),
                    call.OptionalInt("storage_offset").value_or(0)};
  return ScatterIntoView(call, Strided(view, self.layout.count()));
}

constexpr OpEntry kOps[] = {
    {"index_put", IndexPut, kSavesIndices},
    {"scatter", Scatter, kSavesIndices},
    {"scatter_add", [](OpCall& call) { return ScatterCombined(call, AddAll); }, kSavesIndices},
    {"scatter_reduce", ScatterReduce},
    {"index_add", IndexAdd, kSavesInputs},
    {"index_copy", IndexCopy, kSavesInputs},
    {"index_fill", IndexFill, kSavesIndices},
    {"masked_scatter", MaskedScatter, kSavesIndices},
    {"select_scatter", SelectScatter, kSavesNothing, kUnknown},
    {"slice_scatter", SliceScatter, kSavesNothing, kUnknown},
    {"diagonal_scatter", DiagonalScatter, kSavesNothing, kUnknown},
    {"as_strided_scatter", AsStridedScatter, kSavesNothing, kUnknown},
};

}  // namespace

OpTable ScatterOps() { return kOps; }

}  // namespace lockstep::reference
