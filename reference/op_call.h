#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "program/status.h"
#include "reference/machine.h"
#include "reference/tensor/value.h"

namespace lockstep {
struct Op;
struct OpSpec;
}  // namespace lockstep

namespace lockstep::reference {

class Interpreter;
class OpCall;

// What PyTorch keeps for an op's backward pass; a later write to it makes the program invalid. Too
// much is safe. All but kSavesNothing also keep the integer and bool tensors, results included.
enum class Backward : uint8_t {
  kSavesBoth,
  kSavesInputs,
  kSavesResult,
  kSavesFactors,  // Each input, if another needs a gradient.
  kSavesDivisor,  // The same, and the inputs after the first in any case.
  kSavesIndices,
  kSavesNothing,
  kUndefined,  // The op has no derivative.
  kConstant,   // The result never requires a gradient.
};

// The strides of a fresh result in PyTorch eager, on the CPU and on the GPU.
enum class Strides : uint8_t {
  kContiguousIfInputsAre,
  kContiguous,
  kFactory,    // Contiguous for every target.
  kPointwise,  // In the order of the first operand that has one, as TensorIterator does.
  kAgreed,     // In the order of the operands, if they agree.
  kPreserved,  // In the order of the first operand.
  kUnknown,
};

struct OpEntry {
  const char* name;  // An in-place twin runs its functional op's entry.
  absl::Status (*run)(OpCall& call);
  Backward backward = Backward::kSavesBoth;
  Strides strides = Strides::kContiguousIfInputsAre;
};

using OpTable = std::span<const OpEntry>;

// One run of an op. Its arguments already have the types that the spec gives them, so the
// accessors, which take the spec's parameter names, cannot fail.
class OpCall {
 public:
  OpCall(Interpreter& interpreter, const OpSpec& spec, const OpEntry& entry, Values args,
         const Op* op);

  Interpreter& interpreter() const { return interpreter_; }
  Machine& machine() const { return machine_; }
  const OpSpec& spec() const { return spec_; }
  const Op& op() const { return *op_; }  // Only for an op with regions.
  const Values& args() const { return args_; }
  bool in_place() const;

  const Value& Arg(absl::string_view name) const;
  bool Has(absl::string_view name) const { return !Arg(name).is_none(); }
  int64_t Int(absl::string_view name) const { return Arg(name).number.integer; }
  std::optional<int64_t> OptionalInt(absl::string_view name) const;
  std::vector<int64_t> Ints(absl::string_view name) const;  // Empty for None.
  bool Bool(absl::string_view name) const { return Arg(name).number.value != 0; }
  const Element& Number(absl::string_view name) const { return Arg(name).number; }
  const std::string& String(absl::string_view name) const { return Arg(name).text; }
  DType DTypeOr(DType otherwise) const;  // The parameter `dtype`.
  const Tensor& TensorArg(absl::string_view name) const { return Arg(name).tensor; }
  Tensors TensorList(absl::string_view name) const;
  const Tensor& self() const { return args_.front().tensor; }

  // A tensor's elements, or a Python number as a 0-d array.
  Array Read(const Value& value) const;
  Array Read(absl::string_view name) const { return Read(Arg(name)); }

  // Adds a fresh result or, in place, writes it to the first argument.
  absl::Status Return(absl::StatusOr<Array> result);
  absl::Status ReturnValue(absl::StatusOr<Value> result);
  absl::Status ReturnView(absl::StatusOr<Tensor> view);
  // For a result that PyTorch may or may not give as a view of `source`.
  absl::Status ReturnMayAlias(Array result, const Tensor& source);
  // Writes to a view of the first argument. Another argument may overlap it only by being the same
  // view, and only if the op is `elementwise`.
  absl::Status Write(const Tensor& destination, Array result, bool elementwise);

  // After Return: PyTorch may give the inputs no gradient in place of zeros.
  void AllowAbsentGradients();

  // The levels of `vmap` that some argument varies over.
  LevelSet Batched() const;
  const std::vector<const Tensor*>& tensors() const { return tensors_; }
  Values TakeResults() { return std::exchange(results_, {}); }

 private:
  absl::StatusOr<Origin> RecordStep(const Array& result);
  void SaveResult(const Tensor& result);

  Interpreter& interpreter_;
  Machine& machine_;
  const OpSpec& spec_;
  const OpEntry& entry_;
  const Op* op_;
  Values args_;
  std::vector<const Tensor*> tensors_;  // Every tensor in `args_`.
  uint32_t first_node_;
  std::optional<Origin> origin_;
  Backward backward_;
  Values results_;
};

}  // namespace lockstep::reference
