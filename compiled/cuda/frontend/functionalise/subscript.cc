#include "compiled/cuda/frontend/functionalise/subscript.h"

#include "compiled/cuda/frontend/functionalise/views.h"

namespace lockstep::cuda {
namespace {

using Kind = Arg::Kind;

int DimsTaken(const Value& index) {
  if (index.tensor) return IsMaskType(index.tensor->dtype()) ? index.tensor->rank() : 1;
  return index.is(Kind::kInt) || index.is(Kind::kSlice) ? 1 : 0;
}

class SubscriptBuilder {
 public:
  SubscriptBuilder(Memory& memory, const View& x) : memory_(memory), result_{x} {}

  void Skip(int dims) {
    for (int i = 0; i < dims; ++i) Advance(std::nullopt, 1);
  }

  void Add(const Value& index) {
    Trace& trace = memory_.trace();
    View& view = result_.view;
    if (index.is(Kind::kInt)) {
      view = Selected(view, dim_, index.literal.integer);
    } else if (index.is(Kind::kNone)) {
      view = Unsqueezed(view, dim_);
      Skip(1);
    } else if (index.is(Kind::kSlice) && index.items.size() == 3) {
      view = Sliced(view, dim_, OptionalIntOf(trace, index.items[0]),
                    OptionalIntOf(trace, index.items[1]),
                    OptionalIntOf(trace, index.items[2]).value_or(1));
      Skip(1);
    } else if (index.is(Kind::kBool)) {
      AddTensor(Converted(memory_, index, DType::kBool));
    } else {
      AddTensor(memory_.Read(ViewOf(memory_, index)));
    }
  }

  Subscript Finish() {
    while (!result_.tensors.empty() && !result_.tensors.back()) result_.tensors.pop_back();
    return result_;
  }

 private:
  void AddTensor(Expr index) {
    Trace& trace = memory_.trace();
    if (IsMaskType(index.dtype()) && index.rank() == 0) {
      result_.view = Unsqueezed(result_.view, dim_);
      Advance(index.Reshape({1}), 1);
    } else if (IsMaskType(index.dtype())) {
      Advance(index, index.rank());
    } else if (index.rank() == 0 && trace.levels(index.id()) == 0) {
      // PyTorch takes it as an int, so the result is a view.
      result_.view = Selected(result_.view, dim_, trace.ReadBack(index.id()).ToInts()[0]);
    } else {
      Advance(index, 1);
    }
  }

  void Advance(std::optional<Expr> index, int dims) {
    result_.tensors.push_back(index);
    dim_ += dims;
  }

  Memory& memory_;
  Subscript result_;
  int dim_ = 0;
};

}  // namespace

Subscript ApplySubscript(Memory& memory, const View& x, const Value& indices) {
  const Values items = indices.is(Kind::kList) ? indices.items : Values{indices};
  int unnamed = x.rank();
  for (const Value& index : items) unnamed -= DimsTaken(index);
  SubscriptBuilder builder(memory, x);
  for (const Value& index : items) {
    if (index.is(Kind::kEllipsis)) {
      builder.Skip(unnamed);
    } else {
      builder.Add(index);
    }
  }
  return builder.Finish();
}

}  // namespace lockstep::cuda
