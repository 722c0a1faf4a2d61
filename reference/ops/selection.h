#pragma once

#include <cstdint>
#include <vector>

#include "reference/op_call.h"

// The elements that indices pick, for the ops that read them and the ops that write them.
namespace lockstep::reference {

struct Selection {
  Shape sizes;
  std::vector<int64_t> positions;  // Row-major, in the indexed tensor.
};

// Python's brackets: a view for the ints, slices, None and ..., and what tensors then pick from it.
struct Subscript {
  Tensor view;
  std::optional<Selection> selection;
  bool may_be_view = false;  // Eager treats a 0-d index tensor as an int; a compiler need not.
};

absl::StatusOr<Subscript> ApplySubscript(const OpCall& call, const Values& indices);

// The indices must be exact and in range; negative ones count from the end if `wrap`.
absl::StatusOr<std::vector<int64_t>> ReadIndices(const Array& index, int64_t size, bool wrap);

// The slices along `dim` that the vector `index` names, as in `index_select`.
absl::StatusOr<Selection> SelectSlices(const OpCall& call, bool wrap = false);
// One element for each of `index`, as in `gather`.
absl::StatusOr<Selection> SelectAlongDim(const OpCall& call);

Array Take(const Array& array, const Selection& selection);
// Fails if a position repeats, unless `repeats_agree`.
absl::Status Put(Array& array, const std::vector<int64_t>& positions, const Elements& values,
                 bool repeats_agree = false);

}  // namespace lockstep::reference
