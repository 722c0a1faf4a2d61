#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/compiled/cuda/backend/support.h"

namespace lockstep::cuda::prim {
namespace {

constexpr int64_t kMostTestElements = 1500;

class RandomCaseBuilder {
 public:
  explicit RandomCaseBuilder(uint64_t seed) : random_(seed) {}

  Case Build() {
    using Grow = ValueId (RandomCaseBuilder::*)(ValueId);
    using Self = RandomCaseBuilder;
    constexpr Grow kGrowers[] = {
        &Self::Pointwise,   &Self::Pointwise,   &Self::Select,    &Self::Convert, &Self::Bitcast,
        &Self::Reshape,     &Self::Broadcast,   &Self::Transpose, &Self::Slice,   &Self::Slice,
        &Self::UpdateSlice, &Self::UpdateSlice, &Self::Strided,   &Self::Indexed, &Self::Reduce,
        &Self::Reduce,      &Self::AlongRows,   &Self::Matmul};
    values_.push_back(Fresh({AnyDType(), AnyShape()}));
    for (int steps = 2 + Below(14); steps > 0; --steps) {
      const ValueId x = Below(2) == 0 ? values_.back() : Pick(values_);
      const ValueId y = (this->*kGrowers[Below(std::size(kGrowers))])(x);
      if (b_.elements(y) <= kMostTestElements) values_.push_back(y);
    }
    std::vector<ValueId> outputs = {values_.back()};
    for (ValueId value : values_) {
      if (Below(3) == 0) outputs.push_back(value);
    }
    return b_.Done(outputs);
  }

 private:
  int64_t Below(int64_t limit) { return random_() % limit; }

  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }

  DType AnyDType() { return kStorageDTypes[Below(kStorageDTypes.size())]; }
  Combiner AnyCombiner(int count) { return static_cast<Combiner>(Below(count)); }

  Shape AnyShape() {
    Shape shape(Below(5));
    for (int64_t& size : shape) size = Below(40) == 0 ? 0 : 1 + Below(4);
    if (!shape.empty() && shape.size() < 3 && Below(2) == 0) {
      shape[Below(shape.size())] = Pick<int64_t>({16, 17, 31, 33, 65, 257, 300});
    }
    return shape;
  }

  ValueId Fresh(const TensorType& type) {
    std::vector<double> values(type.elements());
    for (double& value : values) {
      value = (Below(41) - 20) / (IsFloating(type.dtype) ? 4.0 : 1.0);
      if (IsFloating(type.dtype) && Below(60) == 0) value = Pick<double>({NAN, INFINITY, -0.0});
    }
    HostTensor tensor = HostTensor::FromDoubles(type, values);
    return Below(8) == 0 ? b_.Literal(std::move(tensor)) : b_.Input(std::move(tensor));
  }

  ValueId OfType(const TensorType& type) {
    if (Below(4) == 0) return b_.Splat(type, Pick<double>({0, -0.0, 1, -1, 1.5, 0.5}));
    std::vector<ValueId> matches;
    for (ValueId value : values_) {
      if (b_.elements(value) == type.elements()) matches.push_back(value);
    }
    if (matches.empty() || Below(4) == 0) return Fresh(type);
    return Cast(b_.Reshape(Pick(matches), type.shape), type.dtype);
  }

  // Keeps floats in the range of the integers they become.
  ValueId Cast(ValueId x, DType to) {
    if (IsFloating(b_.dtype(x)) && IsInteger(to)) {
      const ValueId small = b_.Binary(Fn::kLt, b_.Unary(Fn::kAbs, x), b_.Splat(b_.type(x), 100));
      x = b_.Select(small, x, b_.Splat(b_.type(x), 3));
    }
    return b_.Convert(x, to);
  }

  // Small whole numbers, which add up exactly in any order.
  ValueId Whole(ValueId x) {
    return IsFloating(b_.dtype(x)) ? b_.Convert(Cast(x, DType::kInt8), b_.dtype(x)) : x;
  }

  ValueId Pointwise(ValueId x) {
    const Fn fn =
        Pick<Fn>({Fn::kNeg, Fn::kAbs, Fn::kNot, Fn::kFloor, Fn::kSqrt, Fn::kAdd, Fn::kAdd, Fn::kMul,
                  Fn::kMul, Fn::kSub, Fn::kDiv, Fn::kMax, Fn::kAnd, Fn::kOr, Fn::kLt});
    if (!Accepts(fn, b_.dtype(x))) return Pointwise(x);
    return Arity(fn) == 1 ? b_.Unary(fn, x) : b_.Binary(fn, x, OfType(b_.type(x)));
  }

  ValueId Select(ValueId x) {
    const ValueId condition = OfType({DType::kBool, b_.shape(x)});
    return b_.Select(condition, x, OfType(b_.type(x)));
  }

  ValueId Convert(ValueId x) { return Cast(x, AnyDType()); }

  // The bits of a NaN are not defined, nor is a bool other than 0 or 1.
  ValueId Bitcast(ValueId x) {
    const DType to = AnyDType();
    const int64_t bytes = b_.type(x).bytes();
    if (IsFloating(b_.dtype(x)) || to == DType::kBool || bytes % ByteWidth(to) != 0) {
      return b_.Barrier(x);
    }
    return b_.Bitcast(b_.Reshape(x, {b_.elements(x)}), to);
  }

  ValueId Reshape(ValueId x) {
    const int64_t first = 1 + Below(4);
    if (b_.elements(x) % first != 0) return b_.Reshape(x, {b_.elements(x)});
    return b_.Reshape(x, {first, b_.elements(x) / first});
  }

  ValueId Broadcast(ValueId x) {
    Shape shape = b_.shape(x);
    shape.insert(shape.begin(), 1);
    for (int64_t& size : shape) size = size == 1 ? 1 + Below(3) : size;
    return b_.Broadcast(x, shape);
  }

  ValueId Transpose(ValueId x) {
    Dims order(b_.rank(x));
    std::iota(order.begin(), order.end(), 0);
    for (size_t d = 1; d < order.size(); ++d) std::swap(order[d], order[Below(d + 1)]);
    return b_.Transpose(x, order);
  }

  Node AnyWindow(ValueId x) {
    Node window{.type = b_.type(x)};
    for (int64_t& size : window.type.shape) {
      const int64_t step = Pick<int64_t>({1, 1, 1, 2, 3, -1, -2});
      const int64_t skipped = size > 1 ? Below(2) : 0;
      window.starts.push_back(step > 0 ? skipped : size - 1 - skipped);
      window.steps.push_back(step);
      size = (size - skipped + std::abs(step) - 1) / std::abs(step);
      if (size > 1) size -= Below(2);
    }
    return window;
  }

  ValueId Slice(ValueId x) {
    const Node window = AnyWindow(x);
    return b_.Slice(x, window.starts, window.steps, window.type.shape);
  }

  ValueId UpdateSlice(ValueId x) {
    const Node window = AnyWindow(x);
    return b_.UpdateSlice(x, OfType(window.type), window.starts, window.steps);
  }

  ValueId Strided(ValueId x) {
    Layout layout{.sizes = Shape(Below(4))};
    for (int64_t& size : layout.sizes) {
      size = 1 + Below(3);
      layout.strides.push_back(Below(8) - 2);
    }
    const int64_t slack = b_.elements(x) - (HighestIndex(layout) - LowestIndex(layout));
    if (slack <= 0) return x;
    layout.offset = Below(slack) - LowestIndex(layout);
    if (Below(2) == 0) return b_.StridedRead(x, layout);
    return b_.StridedWrite(x, OfType({b_.dtype(x), layout.sizes}), layout);
  }

  ValueId Indexed(ValueId x) {
    const Shape shape = AnyShape();
    std::vector<double> positions(ElementCount(shape));
    for (double& position : positions) position = Below(b_.elements(x) + 2) - 1;
    ValueId indices = b_.Input(DType::kInt64, shape, positions);
    if (!shape.empty() && Below(3) == 0) {
      indices = b_.Binary(Fn::kSub, indices, b_.IotaAlong(shape, 0));
    }
    if (Below(2) == 0) return b_.Gather(x, indices);
    const ValueId updates = OfType({b_.dtype(x), shape});
    return b_.Scatter(AnyCombiner(5), x, indices, updates);
  }

  ValueId Reduce(ValueId x) {
    Dims dims;
    for (int d = 0; d < b_.rank(x); ++d) {
      if (Below(3) != 0) dims.push_back(d);
    }
    Combiner combiner = AnyCombiner(4);
    if (combiner == Combiner::kMul && IsFloating(b_.dtype(x))) combiner = Combiner::kAdd;
    return b_.Reduce(combiner, Whole(x), dims, Below(2) == 0);
  }

  ValueId AlongRows(ValueId x) {
    if (b_.rank(x) == 0) return x;
    const int64_t dim = Below(b_.rank(x));
    switch (Below(4)) {
      case 0:
        return b_.Scan(AnyCombiner(4), x, dim);
      case 1:
        return b_.ArgSort(x, dim, Below(2) == 0);
      case 2:
        return b_.ArgReduce(Combiner::kMax, x, dim, false);
      default:
        return b_.Concat({x, OfType(b_.type(x))}, dim);
    }
  }

  ValueId Matmul(ValueId x) {
    if (b_.rank(x) < 2 || b_.dtype(x) == DType::kBool) return x;
    // The right operand is a window of a larger matrix, and may be transposed.
    const int last = b_.rank(x) - 1;
    const int64_t k = b_.shape(x)[last];
    TensorType larger = b_.type(x);
    larger.shape[last - 1] = larger.shape[last] = 1 + Below(4);
    const bool transposed = Below(2) == 0;
    const int64_t margin = Below(3);
    larger.shape[transposed ? last : last - 1] = k + margin;
    ValueId right = b_.SliceAlong(Whole(Fresh(larger)), transposed ? last : last - 1, margin, k);
    Dims order(last + 1);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[last - 1], order[last]);
    if (transposed) right = b_.Transpose(right, order);
    const ValueId left = Whole(x);
    if (Below(2) == 0) return b_.Matmul(left, right);
    const ValueId first = b_.Transpose(right, order);
    return b_.Matmul(first, b_.Transpose(left, order));
  }

  std::mt19937_64 random_;
  CaseBuilder b_;
  std::vector<ValueId> values_;
};

}  // namespace

Case RandomCase(uint64_t seed) { return RandomCaseBuilder(seed).Build(); }

}  // namespace lockstep::cuda::prim
