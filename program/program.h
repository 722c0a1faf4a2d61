#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "program/arg.h"
#include "program/dtype.h"

// The in-memory form of proto/program.proto; docs/program-format.md gives the meaning. Code works
// on these plain values, so that only the converters pay for the generated headers.
namespace lockstep {

inline constexpr uint32_t kFormatVersion = 1;

struct Region;

struct Op {
  std::string name;
  std::vector<std::string> results;  // Empty for an op that works in place.
  std::vector<Arg> args;             // One for each parameter of the spec, defaults filled in.
  std::vector<Region> regions;
  int line = 0;  // In the file it was read from, or 0. Equality ignores it.

  bool operator==(const Op& other) const;
};

struct Region {
  std::vector<std::string> params;
  std::vector<Op> ops;
  std::vector<std::string> outputs;

  bool operator==(const Region&) const = default;
};

// Stands in a backward rule's outputs for "no gradient".
inline constexpr char kNoGradient[] = "None";

struct CustomOp {
  enum class Kind : uint8_t { kLibrary, kAutogradFunction };

  std::string name;
  Kind kind = Kind::kLibrary;
  Region body;
  std::vector<std::string> mutates;  // Parameters of the body.
  std::optional<Region> backward;    // (inputs, outputs, cotangents) -> a gradient an input
  std::optional<Region> jvp;         // (inputs, outputs, tangents) -> a tangent an output
  std::optional<Region> vmap;        // (inputs, batched in front) -> outputs, batched in front

  bool operator==(const CustomOp&) const = default;
};

struct Hook {
  // False: (gradient) -> new gradient. True: (accumulated gradient) -> nothing, working in place.
  bool after_accumulation = false;
  Region body;

  bool operator==(const Hook&) const = default;
};

struct Input {
  enum class Kind : uint8_t { kTensor, kParameter, kBuffer, kJagged, kInt, kFloat, kBool, kNone };

  std::string name;
  Kind kind = Kind::kTensor;
  std::string list;  // Adjacent inputs with the same `list` arrive as one Python list.
  std::vector<Hook> hooks;
  std::vector<int64_t> dynamic_dims;

  // True for the kinds that are bound to a view of a storage.
  bool has_storage() const { return kind <= Kind::kJagged; }
  bool operator==(const Input&) const = default;
};

enum class Distribution : uint8_t {
  kNormal,     // Roughly normal, with mean 0 and deviation 1; integers get kSmallInts.
  kUniform,    // In [low, high]; integers include both ends.
  kSmallInts,  // Whole numbers in [-3, 3], exact in every dtype ([0, 3] for uint8).
  kHard,       // Zeros of both signs, ties, NaN, infinities, subnormals and integer limits.
};

// Elements: the literal ones, repeated as often as needed; else the bytes; else drawn from the
// seed.
struct Data {
  std::vector<double> reals;
  std::vector<int64_t> ints;
  std::shared_ptr<const std::string> bytes;  // Little-endian; kept in a file beside the program.
  uint64_t seed = 0;
  Distribution distribution = Distribution::kNormal;
  double low = 0;
  double high = 0;

  bool is_literal() const { return !reals.empty() || !ints.empty(); }
  bool operator==(const Data& other) const;
};

struct Storage {
  std::string name;
  DType dtype = DType::kFloat32;
  int64_t size = 0;  // In elements.
  Data data;

  bool operator==(const Storage&) const = default;
};

// What one call passes for one input.
struct Binding {
  std::string storage;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset = 0;
  bool requires_grad = false;
  std::string offsets;  // Jagged: names an int64 storage. Equal names are one offsets object.
  std::string lengths;  // Jagged with holes: names an int64 storage.
  Arg scalar;           // For int, float and bool inputs.

  bool operator==(const Binding&) const = default;
};

struct Call {
  std::vector<Storage> storages;
  std::vector<Binding> bindings;  // Parallel to Program::inputs.
  Data cotangent;                 // See CotangentPattern in data.h.

  // -1 if there is none.
  int StorageIndex(const std::string& name) const;
  bool operator==(const Call&) const = default;
};

struct CompileOptions {
  enum class Shapes : uint8_t { kAutomatic, kStatic, kDynamic };

  bool allow_graph_breaks = false;
  bool no_grad = false;  // The calls run with gradients disabled.
  Shapes shapes = Shapes::kAutomatic;
  std::vector<Arg>
      config;  // Literals, each with its `keyword`, such as "inductor.max_fusion_size".

  bool operator==(const CompileOptions&) const = default;
};

struct Program {
  std::string name;
  std::string description;
  std::vector<Input> inputs;
  std::vector<CustomOp> custom_ops;
  Region body;  // Has no params: it reads the inputs by name.
  std::vector<Call> calls;
  CompileOptions options;

  const CustomOp* FindCustomOp(const std::string& op_name) const;
  bool operator==(const Program&) const = default;
};

}  // namespace lockstep
