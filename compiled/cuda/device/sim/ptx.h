#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "program/status.h"

// The syntax of a PTX module. Every string_view points into the parsed text.
namespace lockstep::cuda::sim {

// What `sim` lacks makes a program unsupported, and says nothing about its compiler.
template <typename... Parts>
absl::Status Unimplemented(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

struct Type {
  enum Kind : uint8_t {
    kBits,
    kUnsigned,
    kSigned,
    kPredicate,
    kFloat,
    kBrainFloat,
    // Only conversions and matrix products take these.
    kTensorFloat,
    kE4M3,
    kE5M2
  };

  bool is_float() const { return kind >= kFloat; }
  bool is_signed() const { return kind == kSigned; }
  int bytes() const { return bits / 8 * packed; }

  Kind kind = kBits;
  uint8_t bits = 64;
  uint8_t packed = 1;  // Numbers in one register: 2 for .f16x2.
};

enum class Space : uint8_t { kGeneric, kRegister, kParameter, kLocal, kShared, kGlobal, kConstant };

// Both take the name without its dot.
std::optional<Type> TypeNamed(absl::string_view name);
std::optional<Space> SpaceNamed(absl::string_view name);

// A name or a number.
struct Term {
  absl::string_view text;
  char prefix = 0;  // '-', '!' or none.
};

// The bits of a number when it is used as `type`; nothing if it is not such a number.
std::optional<uint64_t> LiteralBits(const Term& term, Type type);

struct Operand {
  // a    [a+4]    {a, b}    (a, b)    a|b
  enum Form : uint8_t { kPlain, kAddress, kVector, kList, kPair };

  Form form = kPlain;
  absl::InlinedVector<Term, 2> terms;
  uint64_t offset = 0;
};

struct Statement {
  absl::string_view opcode;  // With its modifiers, such as "ld.global.f32".
  std::optional<Term> guard;
  std::vector<Operand> operands;
  int scope = 0;
  int line = 0;
};

struct Variable {
  absl::string_view name;
  Space space = Space::kRegister;
  Type type;
  uint64_t alignment = 1;
  uint64_t bytes = 0;
  uint64_t family_size = 0;  // %r<4> declares %r0 to %r3.
  bool external = false;
  std::vector<uint8_t> initial;
  int scope = 0;
};

struct Label {
  absl::string_view name;
  int scope = 0;
  int statement = 0;
  std::vector<Term> branch_targets;  // Set if it names a jump table instead of a statement.
};

struct Function {
  absl::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::vector<Variable> variables;
  std::vector<Label> labels;
  std::vector<Statement> statements;
  std::vector<int> outer_scope = {-1};  // Scope 0 is the body; each pair of braces adds one.
  uint64_t max_threads = 1024;
  uint64_t required_threads = 0;  // 0 if any number will do.
};

struct PtxModule {
  std::vector<Variable> variables;
  std::vector<Function> functions;  // Only those with a body.
};

// Accepts any bytes. What it cannot read is kUnimplemented, with the line.
absl::StatusOr<PtxModule> ParsePtx(absl::string_view text);

}  // namespace lockstep::cuda::sim
