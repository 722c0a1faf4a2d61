#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compiled/cuda/frontend/functionalise/memory.h"

namespace lockstep::cuda {

// Where the rows of a jagged tensor lie along dimension 0 of its values. The host reads the
// offsets, so every index below is a constant of the segment.
struct Rows {
  View offsets;
  std::vector<int64_t> starts;
  std::vector<int64_t> lengths;

  int64_t count() const { return static_cast<int64_t>(starts.size()); }
  int64_t longest() const;

  // The row of each of `total` values; -1 for a value in no row.
  std::vector<int64_t> RowOfEach(int64_t total) const;

  // The rows one after another, without holes.
  Expr Packed(Expr values) const;
  // [rows, width, ...]. Longer rows are cut.
  Expr Padded(Expr values, int64_t width, Expr fill) const;
  // The inverse: `total` values, with zeros in the holes.
  Expr Unpadded(Expr padded, int64_t total) const;
};

// Ends the segment. `total` is the number of values.
std::shared_ptr<const Rows> ReadRows(Memory& memory, const View& offsets,
                                     const std::optional<View>& lengths, int64_t total);
std::shared_ptr<const Rows> RowsOfLengths(Memory& memory, std::vector<int64_t> lengths);

// x[places] along dimension 0, with zeros for -1.
Expr TakeRows(Expr x, const std::vector<int64_t>& places);

}  // namespace lockstep::cuda
