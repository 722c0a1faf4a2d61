#include "compiled/cuda/frontend/jagged/rows.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/functionalise/access.h"
#include "compiled/cuda/frontend/planted/plant.h"

namespace lockstep::cuda {
namespace {

// The sizes after the first `dims`.
Shape Trailing(Expr x, int dims) {
  const Shape shape = x.shape();
  return {shape.begin() + std::min(dims, x.rank()), shape.end()};
}

Shape Joined(Shape leading, const Shape& trailing) {
  leading.insert(leading.end(), trailing.begin(), trailing.end());
  return leading;
}

}  // namespace

Expr TakeRows(Expr x, const std::vector<int64_t>& places) {
  const Shape inner = Trailing(x, 1);
  const int64_t width = prim::ElementCount(inner);
  std::vector<int64_t> indices;
  for (int64_t place : places) {
    for (int64_t i = 0; i < width; ++i) {
      indices.push_back(place < 0 ? Access::kNoElement : place * width + i);
    }
  }
  const Shape shape = Joined({static_cast<int64_t>(places.size())}, inner);
  return Access::FromIndices(shape, std::move(indices)).Read(x);
}

int64_t Rows::longest() const {
  return lengths.empty() ? 0 : *std::max_element(lengths.begin(), lengths.end());
}

std::vector<int64_t> Rows::RowOfEach(int64_t total) const {
  std::vector<int64_t> rows(total, -1);
  for (int64_t row = 0; row < count(); ++row) {
    for (int64_t i = starts[row]; i < std::min(total, starts[row] + lengths[row]); ++i)
      rows[i] = row;
  }
  return rows;
}

Expr Rows::Packed(Expr values) const {
  std::vector<int64_t> places;
  for (int64_t row = 0; row < count(); ++row) {
    for (int64_t i = 0; i < lengths[row]; ++i) places.push_back(starts[row] + i);
  }
  return TakeRows(values, places);
}

Expr Rows::Padded(Expr values, int64_t width, Expr fill) const {
  std::vector<int64_t> places;
  for (int64_t row = 0; row < count(); ++row) {
    for (int64_t i = 0; i < width; ++i) places.push_back(i < lengths[row] ? starts[row] + i : -1);
  }
  const Shape inner = Trailing(values, 1);
  const Expr is_held =
      IntLiteral(values.trace(), Joined({count(), width}, Shape(inner.size(), 1)), places) >= 0;
  return Where(is_held, TakeRows(values, places).Reshape(Joined({count(), width}, inner)), fill);
}

Expr Rows::Unpadded(Expr padded, int64_t total) const {
  const int64_t width = padded.size(1);
  std::vector<int64_t> places = RowOfEach(total);
  for (int64_t i = 0; i < total; ++i) {
    const int64_t row = places[i];
    places[i] = row < 0 || i - starts[row] >= width ? -1 : row * width + i - starts[row];
  }
  return TakeRows(padded.Reshape(Joined({padded.size(0) * width}, Trailing(padded, 2))), places);
}

std::shared_ptr<const Rows> ReadRows(Memory& memory, const View& offsets,
                                     const std::optional<View>& lengths, int64_t total) {
  Trace& trace = memory.trace();
  const std::vector<int64_t> bounds = trace.ReadBack(memory.Read(offsets).id()).ToInts();
  std::vector<int64_t> given;
  if (lengths) given = trace.ReadBack(memory.Read(*lengths).id()).ToInts();
  Rows rows{offsets};
  for (size_t row = 0; row + 1 < bounds.size(); ++row) {
    const int64_t start = bounds[row];
    const bool is_given = row < given.size();
    if (start < 0 || start > total ||
        (is_given ? given[row] < 0 || given[row] > total - start
                  : bounds[row + 1] < start || bounds[row + 1] > total)) {
      trace.Reject(Invalid("a row lies outside the values"));
      break;
    }
    rows.starts.push_back(start);
    rows.lengths.push_back(is_given ? given[row] : bounds[row + 1] - start);
  }
  PlantInRows(trace, rows);
  return std::make_shared<Rows>(std::move(rows));
}

std::shared_ptr<const Rows> RowsOfLengths(Memory& memory, std::vector<int64_t> lengths) {
  std::vector<int64_t> bounds = {0};
  for (int64_t length : lengths) bounds.push_back(bounds.back() + length);
  View offsets =
      memory.Fresh(IntLiteral(memory.trace(), {static_cast<int64_t>(bounds.size())}, bounds));
  bounds.pop_back();
  return std::make_shared<Rows>(Rows{std::move(offsets), std::move(bounds), std::move(lengths)});
}

}  // namespace lockstep::cuda
