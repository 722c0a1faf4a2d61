#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "compiled/cuda/backend/backend.h"
#include "compiled/cuda/frontend/specialise/tracer.h"
#include "program/observation.h"

namespace lockstep::cuda {

struct Segment;

struct CompileSettings {
  TraceOptions trace;
  bool reuse_artifacts = true;
  // Sees each graph before the backend does.
  std::function<absl::Status(const prim::Graph&)> observer;
};

// A program, and what has been compiled for the calls so far: for each guard key a tree of
// segments, which branches on what the host read. A call that leaves the tree is traced.
class CompiledProgram {
 public:
  // `program` and `backend` must outlive this.
  CompiledProgram(const Program& program, prim::Backend& backend, CompileSettings settings);
  ~CompiledProgram();

  // A fault of the compiler is a failure in the observation. The error is kUnimplemented for a
  // program that cannot be compiled, and otherwise says that the device is lost or missing.
  absl::StatusOr<CallObservation> Run(const Call& call);

  int trace_count() const { return trace_count_; }

 private:
  std::optional<Program> with_fault_;
  const Program& program_;
  prim::Backend& backend_;
  CompileSettings settings_;
  std::map<std::string, std::unique_ptr<Segment>> artifacts_;
  int trace_count_ = 0;
};

}  // namespace lockstep::cuda
