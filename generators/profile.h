#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/dtype.h"
#include "program/features.h"

namespace lockstep {

// The in-memory form of proto/profile.proto, which explains the fields, with names resolved.
struct Profile {
  struct Chances {
    std::array<double, kFamilies.size()> families = {};
    double no_grad = 0;
    double several_calls = 0;
    double mixed_dtypes = 0;
    double strided_inputs = 0;
    double overlapping_inputs = 0;
    double scalar_values = 0;
    double rich_signature = 0;
    double empty_tensors = 0;
    double edge_size = 0;
    double small_ints = 0;
    double hard_data = 0;
    double compile_options = 0;
    double blocks = 0;
    double near_miss = 0;
    double matrices = 0;
    double long_dimension = 0;
    double pattern_example = 0;
    double op_example = 0;
  };

  // Parallel to gen::DrawableOps() and to gen::Moves().
  struct Weights {
    std::vector<double> ops;
    std::vector<double> moves;
  };

  std::string name;
  uint64_t hash = 0;

  int min_ops = 1;
  int max_ops = 1;
  int max_calls = 1;
  int max_depth = 1;
  int64_t max_elements = 1;
  bool exact = false;
  std::vector<int64_t> sizes;
  std::vector<int64_t> edge_sizes;
  std::vector<int64_t> matrix_sizes;
  std::vector<int64_t> long_sizes;

  Chances chances;
  std::vector<double> dtypes;  // Parallel to kStorageDTypes.
  Weights weights;
  std::map<std::string, Weights> factors_inside;
  std::map<std::string, double> switches;
  std::set<std::string> unsupported;  // No program has these; see program/unsupported.h.
};

// A built-in profile by name, else the profile in that file.
absl::StatusOr<Profile> LoadProfile(const std::string& name_or_path);

}  // namespace lockstep
