#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/dtype.h"

// What running a program showed: the in-memory form of proto/observation.proto.
namespace lockstep {

struct ObservedTensor {
  DType dtype = DType::kFloat32;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // Empty when unknown or not promised; then not compared.

  // Row-major elements. Floats use `reals` (complex: real and imaginary part in turn), others
  // `ints`.
  std::vector<double> reals;
  std::vector<int64_t> ints;

  // Only the reference sets the rest. A right element lies within its radius of the value (no
  // radii: all exact; infinite: anything goes), or is one of its `alternatives`, as in a tie.
  std::vector<double> radii;
  std::map<int64_t, std::vector<int64_t>> alternatives;
  // On an expected gradient: where zeros fit its values, None is as right as zeros are.
  bool may_be_absent = false;

  size_t element_count() const { return reals.size() + ints.size(); }
};

struct ObservedOutput {
  // A Python scalar is held as a 0-d int64, float64 or bool tensor. A jagged value is held as its
  // rows, concatenated.
  enum class Kind : uint8_t { kTensor, kJagged, kScalar, kNone };
  static constexpr int kUnknownStorage = -1;

  Kind kind = Kind::kTensor;
  ObservedTensor tensor;
  std::vector<int64_t> row_lengths;

  // Which memory it lives in. Below Call::storages.size(): that storage. Any larger number names
  // a fresh storage; only which outputs have the same number matters.
  int storage = kUnknownStorage;
};

struct Failure {
  enum class Phase : uint8_t { kForward, kBackward };

  Phase phase = Phase::kForward;
  std::string message;  // One line: the error's type and text.
  std::string trace;
};

struct CallObservation {
  std::vector<ObservedOutput> outputs;
  std::vector<std::optional<ObservedTensor>> gradients;  // Parallel to Program::inputs.
  std::vector<ObservedTensor> storages;  // Parallel to Call::storages, flat, after backward.
  std::optional<Failure> failure;        // The call raised; no later call was made.
};

struct Observation {
  enum class Outcome : uint8_t { kRan, kUnsupported, kCrashed, kHung };

  Outcome outcome = Outcome::kRan;
  std::string detail;  // For kUnsupported a short, countable reason; else what happened.
  std::vector<CallObservation> calls;
  // The parts of the compiler that acted, such as "lowering aten.sum", if the target reports them.
  std::vector<std::string> reached;
};

}  // namespace lockstep
