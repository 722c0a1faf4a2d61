#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda {

// Which values of a trace one graph reads, computes and leaves in memory.
struct SegmentValues {
  std::vector<prim::ValueId> inputs;  // One a parameter of the graph.
  std::vector<prim::ValueId> computed;
  std::vector<prim::ValueId> outputs;  // One an output of the graph; those asked for come first.
};

// Cuts a trace into graphs. A segment holds only what its results need, and later ones compute
// again whatever it did not store: the last has all of forward and backward to fuse. A value that
// keeps being needed, as the carry of a loop is, does get stored, so the work stays linear.
class Segmenter {
 public:
  // The first `argument_count` values of the trace are in memory from the start.
  explicit Segmenter(int argument_count);

  // `trace` has no outputs of its own. Nothing is stored for later if this segment `is_last`.
  absl::StatusOr<prim::Graph> Cut(const prim::Graph& trace,
                                  const std::vector<prim::ValueId>& results, bool is_last,
                                  SegmentValues& values) const;

  void NoteRun(const SegmentValues& values);

 private:
  // The values that `results` need and that are not in memory, in order.
  std::vector<prim::ValueId> Missing(const prim::Graph& trace,
                                     const std::vector<prim::ValueId>& results) const;
  bool IsOftenComputed(prim::ValueId id) const;

  std::unordered_set<prim::ValueId> stored_;
  std::unordered_map<prim::ValueId, int> times_computed_;
};

}  // namespace lockstep::cuda
