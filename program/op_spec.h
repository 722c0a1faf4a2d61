#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "program/arg.h"
#include "program/program.h"

// The op catalogue: the in-memory form of ops/*.txtpb. proto/op_spec.proto explains each field.
namespace lockstep {

enum class ParamType : uint8_t {
  kTensor,
  kTensorList,
  kOperand,
  kScalar,
  kInt,
  kIntList,
  kFloatList,
  kBool,
  kString,
  kDType,
  kIndexList,
  kAny,
};

struct ParamSpec {
  std::string name;
  ParamType type = ParamType::kTensor;
  bool nullable = false;
  std::optional<Arg> default_value;
  std::vector<std::string> choices;
  std::string draw;
  std::string neutral;
};

enum class Aliasing : uint8_t { kFresh, kView, kMaybeView };

struct OpSpec {
  static constexpr int kVariable = -1;

  std::string name;
  std::string category;
  std::vector<ParamSpec> params;
  int results = 1;  // Or kVariable.
  int regions = 0;
  std::vector<DType> dtypes;
  Aliasing aliasing = Aliasing::kFresh;
  bool mutates_first_arg = false;
  std::string functional_twin;  // "add" for `add_`; empty unless derived from such an op.
  bool jagged = false;
  bool data_dependent = false;
  std::string python;
  std::string python_operator;
  double weight = 1;
  std::vector<std::string> tags;

  bool Accepts(DType dtype) const;
  // -1 if there is no such parameter.
  int ParamIndex(absl::string_view param_name) const;
};

// Every op, in-place twins included, in a fixed order.
const std::vector<OpSpec>& OpCatalogue();
const OpSpec* FindOpSpec(absl::string_view name);

// The spec of an op from a checked program.
const OpSpec& SpecOf(const Op& op);

// The argument that the spec calls `param_name`, which must exist.
const Arg& ArgNamed(const Op& op, absl::string_view param_name);

// An op of the catalogue with `args` first and defaults for the parameters after them.
Op MakeOp(absl::string_view name, std::vector<std::string> results, std::vector<Arg> args,
          std::vector<Region> regions = {});

}  // namespace lockstep
