#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"
#include "program/shape.h"

namespace lockstep {

// What a value is now. Under `vmap` it describes one entry of the batch.
struct ValueInfo {
  enum class Kind : uint8_t { kTensor, kJagged, kInt, kFloat, kBool, kNone };

  Kind kind = Kind::kNone;
  Arg scalar;  // kInt, kFloat and kBool: the value, as a literal.

  // For kJagged these describe the values tensor, of shape (total length, ...).
  DType dtype = DType::kFloat32;
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
  int storage = -1;  // Equal numbers are one storage.
  int64_t storage_size = 0;
  bool layout_fixed = false;  // Every target has these strides, so `as_strided` has a meaning.
  bool is_input = false;      // It lives in the storage of an input.
  bool requires_grad = false;
  bool is_leaf = false;  // An input that requires a gradient, or a view of one.
  bool batched = false;  // It varies over the innermost `vmap`.
  // A write to it here breaks no rule and spoils nothing that backward has saved so far.
  bool writable = false;

  // Bounds on the finite elements, error radii included; both 0 if there are none.
  double low = 0;
  double high = 0;
  bool all_finite = true;
  bool exact = true;     // Every radius is zero.
  double undecided = 0;  // The share of the elements.

  // kJagged. Values with the same `ragged_id` combine pointwise.
  std::vector<int64_t> row_lengths;
  int ragged_id = -1;
  bool has_holes = false;
};

// One call of a program that is still being written: the reference runs each op as it is added.
// A method that fails changes nothing. Ops must have the form that CheckProgram asks for.
class Session {
 public:
  explicit Session(bool no_grad = false);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Inputs may be added between ops. One that is added inside a scope, or after a mark, outlives
  // it. Binding a second input to a storage fails if a write to it already involved gradients.
  absl::Status AddStorage(const Storage& storage);
  absl::Status Bind(const Input& input, const Binding& binding);

  // Replaces any op of the same name.
  void DefineCustomOp(const CustomOp& custom_op);

  // Runs the op, regions included, and defines its results. With `keep_backward_valid`, a write to
  // something that backward has saved is refused even if no output will depend on it.
  absl::Status Apply(const Op& op, bool keep_backward_valid = true);

  // How many results the op would have; `op.results` is ignored, and nothing changes.
  absl::StatusOr<int> CountResults(const Op& op);

  // The name must be in scope.
  ValueInfo Inspect(const std::string& name) const;
  ObservedTensor Elements(const std::string& name) const;

  // RollBack undoes every op applied since the mark. A mark dies with the scope it was made in.
  int Mark();
  void RollBack(int mark);

  // Opens region `index` of `op` as on its first run (the first trip, the first batch entry, a
  // branch whether taken or not). Only that region's `params` need be filled in, and `op.results`
  // is ignored. Apply the region's ops, leave the scope, then Apply the finished op.
  absl::Status EnterRegion(const Op& op, int index);
  // Opens a scope without gradients whose params are fresh copies of the named tensors, for the
  // body or a rule of a custom op, or for a hook.
  absl::Status EnterDetached(const std::vector<std::string>& params,
                             const std::vector<std::string>& like);
  // Undoes everything done in the innermost scope.
  void LeaveScope();

  // What Evaluate would give for this call if the body ended here: it checks the outputs, then runs
  // backward and the hooks. Nothing changes. Gradients and storages are in the order they were
  // added. `inputs` supplies the hooks, by name, if they were not known at Bind.
  absl::StatusOr<CallObservation> Finish(const std::vector<std::string>& outputs,
                                         const Data& cotangent = {},
                                         const std::vector<Input>& inputs = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep
