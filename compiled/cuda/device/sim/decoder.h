#pragma once

#include <initializer_list>
#include <span>
#include <string>

#include "compiled/cuda/device/sim/kernel.h"
#include "compiled/cuda/device/sim/symbols.h"

namespace lockstep::cuda::sim {

// Turns one statement into an instruction. An opcode's decode function takes the modifiers that it
// models and binds the operands. Any modifier left over is an error, so none is silently ignored.
// After Reject the methods return harmless values, so decode functions need no error handling.
class Decoder {
 public:
  Decoder(const Statement& statement, Symbols& symbols, std::vector<Instruction>& code);

  absl::string_view name() const { return name_; }
  const Statement& statement() const { return statement_; }
  Symbols& symbols() { return symbols_; }
  Instruction& instruction() { return instruction_; }
  Mode& mode() { return instruction_.mode; }
  bool has_float_type() const;

  bool Take(absl::string_view modifier);
  // The index of the one taken, or -1.
  int TakeOneOf(std::initializer_list<absl::string_view> modifiers);
  void TakeAll(std::initializer_list<absl::string_view> modifiers);
  // Takes the first type left, and makes it the mode's type and source type.
  Type TakeType();
  // The same, where the type may also be a pair, such as .f16x2. Compute then works on each half.
  Type TakeTypeOrPair();
  // The same, for any type.
  Type TakeAnyType();
  Type TakeIntegerType();
  void TakeSpace();
  // Takes a shape such as .m16n8k16.
  std::array<int, 3> TakeShape();
  // Takes .rn, .rz, .rm or .rp.
  bool TakeRounding();

  void ExpectOperands(size_t count);
  const Operand& OperandAt(size_t index, Operand::Form form);
  // The terms of `{a, b}`. A single one may do without the braces.
  std::span<const Term> Vector(size_t index, size_t length);
  RowId Destination(const Term& term);
  RowId Destination(size_t index);
  RowId Source(const Term& term, Type type);
  RowId Source(size_t index, Type type);
  // Binds `[base+offset]` to in[0] and `immediate`. Returns the address if it is a constant.
  std::optional<uint64_t> BindAddress(size_t index);
  // The same for an instruction that has two addresses: returns a row that holds the sum.
  RowId AddressInRow(size_t index);

  // For the usual form: one destination, then `sources` operands of the source type.
  void Compute(Handler handler, int sources);
  // Makes the handler run under the mode's rounding direction.
  void UseHostRounding();

  // Appends an instruction that runs before this one, under the same guard.
  Instruction& EmitBefore(Handler handler);
  void Reject(absl::string_view why);
  // Appends the instruction, or says why it cannot.
  absl::Status Finish();

 private:
  void ComputeHalves(int sources);

  const Statement& statement_;
  Symbols& symbols_;
  std::vector<Instruction>& code_;
  absl::string_view name_;
  absl::InlinedVector<absl::string_view, 6> modifiers_;
  Instruction instruction_;
  const Operand placeholder_{.terms = {Term{"0"}, Term{"0"}}};
  std::string error_;
};

struct Opcode {
  absl::string_view name;
  void (*decode)(Decoder&);
};

// Where both have an opcode, FloatOpcodes() applies to float types.
std::span<const Opcode> IntegerOpcodes();
std::span<const Opcode> FloatOpcodes();
std::span<const Opcode> MoveOpcodes();
std::span<const Opcode> MemoryOpcodes();
std::span<const Opcode> SyncOpcodes();
std::span<const Opcode> AsyncCopyOpcodes();
std::span<const Opcode> MatrixOpcodes();

// The handler of an instruction that has no effect in `sim`.
inline void Nothing(Warp&, const Instruction&, LaneMask) {}

inline constexpr Type kUnsigned32 = {Type::kUnsigned, 32};
inline constexpr Type kPredicateType = {Type::kPredicate, 1};

// How two numbers compare. A comparison is the set of orderings for which it holds.
enum Ordering : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <typename Number>
Ordering Compare(Number a, Number b) {
  if (a == b) return kEqual;
  if (a < b) return kLess;
  return a > b ? kGreater : kUnordered;
}

// Returns whether one of them adds an operand, the cache policy.
bool TakeCacheHints(Decoder& decoder);

// Takes a comparison such as .le into the mode's variant.
void TakeComparison(Decoder& decoder);

}  // namespace lockstep::cuda::sim
