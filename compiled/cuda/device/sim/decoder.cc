#include "compiled/cuda/device/sim/decoder.h"

#include <algorithm>
#include <cfenv>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace lockstep::cuda::sim {
namespace {

// The arithmetic is behind an indirect call, so the compiler cannot move it across the switches.
void RunRounded(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  constexpr std::array kHostModes = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kHostModes[static_cast<int>(instruction.mode.rounding)]);
  instruction.rounded(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

uint64_t Not(Inputs x) { return ~x.a; }
uint64_t UpperHalf(Inputs x) { return x.a >> 16; }
uint64_t JoinHalves(Inputs x) { return ZeroExtend(x.a, 16) | x.b << 16; }
uint64_t Offset(Inputs x) { return ZeroExtend(x.a + x.b, x.mode.type.bits); }

}  // namespace

Decoder::Decoder(const Statement& statement, Symbols& symbols, std::vector<Instruction>& code)
    : statement_(statement), symbols_(symbols), code_(code) {
  absl::string_view rest = statement.opcode;
  name_ = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(name_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(1 + modifiers_.back().size());
  }
  instruction_.line = statement.line;
  instruction_.opcode = statement.opcode;
  if (statement.guard) {
    instruction_.guard = Destination(Term{statement.guard->text});
    instruction_.guard_negated = statement.guard->prefix == '!';
  }
}

bool Decoder::has_float_type() const {
  return !modifiers_.empty() && TypeNamed(modifiers_.back()).value_or(Type()).is_float();
}

bool Decoder::Take(absl::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::TakeOneOf(std::initializer_list<absl::string_view> modifiers) {
  for (const absl::string_view& modifier : modifiers) {
    if (Take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

void Decoder::TakeAll(std::initializer_list<absl::string_view> modifiers) {
  for (absl::string_view modifier : modifiers) Take(modifier);
}

Type Decoder::TakeType() {
  const Type type = TakeTypeOrPair();
  if (type.packed != 1) Reject("it takes no pair");
  return type;
}

Type Decoder::TakeTypeOrPair() {
  const Type type = TakeAnyType();
  if (type.kind >= Type::kTensorFloat) Reject("it does not take this type");
  return type;
}

Type Decoder::TakeAnyType() {
  for (absl::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = TypeNamed(modifier)) {
      Take(modifier);
      return mode().type = mode().source = *type;
    }
  }
  Reject("it has no known type");
  return {};
}

Type Decoder::TakeIntegerType() {
  const Type type = TakeType();
  if (type.is_float()) Reject("it needs an integer type");
  return type;
}

void Decoder::TakeSpace() {
  for (absl::string_view modifier : modifiers_) {
    if (const std::optional<Space> space = SpaceNamed(modifier)) {
      Take(modifier);
      // Constants are buffers like any other.
      mode().space = *space == Space::kConstant ? Space::kGlobal : *space;
      return;
    }
  }
}

std::array<int, 3> Decoder::TakeShape() {
  for (absl::string_view modifier : modifiers_) {
    const std::vector<absl::string_view> parts = absl::StrSplit(modifier, absl::ByAnyChar("mnk"));
    std::array<int, 3> shape = {};
    if (parts.size() == 4 && absl::SimpleAtoi(parts[1], &shape[0]) &&
        absl::SimpleAtoi(parts[2], &shape[1]) && absl::SimpleAtoi(parts[3], &shape[2])) {
      Take(modifier);
      return shape;
    }
  }
  Reject("it has no shape");
  return {};
}

bool Decoder::TakeRounding() {
  const int index = TakeOneOf({"rn", "rz", "rm", "rp"});
  if (index >= 0) mode().rounding = static_cast<Rounding>(index);
  return index >= 0;
}

void Decoder::ExpectOperands(size_t count) {
  if (statement_.operands.size() != count) Reject(absl::StrCat("it needs ", count, " operands"));
}

const Operand& Decoder::OperandAt(size_t index, Operand::Form form) {
  if (index < statement_.operands.size() && statement_.operands[index].form == form) {
    return statement_.operands[index];
  }
  Reject(absl::StrCat("operand ", index + 1, " has an unexpected form"));
  return placeholder_;
}

std::span<const Term> Decoder::Vector(size_t index, size_t length) {
  const bool bare =
      index < statement_.operands.size() && statement_.operands[index].form == Operand::kPlain;
  const auto& terms = OperandAt(index, bare ? Operand::kPlain : Operand::kVector).terms;
  if (terms.size() == length) return {terms.data(), terms.size()};
  Reject("the vector has an unexpected length");
  return {};
}

RowId Decoder::Destination(const Term& term) {
  if (term.text == "_") return kDiscardRow;
  const std::optional<Symbol> symbol = symbols_.Find(term.text, statement_.scope);
  if (symbol && symbol->variable != nullptr && !symbol->address && term.prefix == 0) {
    return symbol->row;
  }
  Reject(absl::StrCat("'", term.text, "' is not a register"));
  return kDiscardRow;
}

RowId Decoder::Destination(size_t index) {
  return Destination(OperandAt(index, Operand::kPlain).terms[0]);
}

RowId Decoder::Source(const Term& term, Type type) {
  if (absl::ascii_isdigit(term.text[0])) {
    const std::optional<uint64_t> bits = LiteralBits(term, type);
    if (!bits) Reject(absl::StrCat("'", term.text, "' is not a number of its type"));
    return symbols_.Literal(bits.value_or(0));
  }
  const std::optional<Symbol> symbol = symbols_.Find(term.text, statement_.scope);
  if (!symbol || term.prefix == '-') {
    Reject(absl::StrCat("'", term.text, "' is unknown"));
    return kZeroRow;
  }
  if (term.prefix != '!') return symbol->row;
  Instruction& negation = EmitBefore(Lanewise<Not>);
  negation.in[0] = symbol->row;
  return negation.out[0] = symbols_.NewRow();
}

RowId Decoder::Source(size_t index, Type type) {
  const Operand& operand = OperandAt(index, Operand::kPlain);
  if (operand.offset == 0) return Source(operand.terms[0], type);
  const std::optional<Symbol> symbol = symbols_.Find(operand.terms[0].text, statement_.scope);
  if (symbol && symbol->address) return symbols_.Literal(*symbol->address + operand.offset);
  Reject("only a variable may have an offset");
  return kZeroRow;
}

std::optional<uint64_t> Decoder::BindAddress(size_t index) {
  const Operand& operand = OperandAt(index, Operand::kAddress);
  instruction_.in[0] = Source(operand.terms[0], {Type::kUnsigned, 64});
  instruction_.immediate = operand.offset;
  const std::optional<Symbol> base = symbols_.Find(operand.terms[0].text, statement_.scope);
  if (!base || base->variable == nullptr) return std::nullopt;
  if (base->address) return *base->address + operand.offset;
  instruction_.address_bits = base->variable->type.bits;
  return std::nullopt;
}

RowId Decoder::AddressInRow(size_t index) {
  BindAddress(index);
  Instruction& sum = EmitBefore(Lanewise<Offset>);
  sum.mode.type.bits = std::exchange(instruction_.address_bits, 64);
  sum.in = {instruction_.in[0], symbols_.Literal(std::exchange(instruction_.immediate, 0))};
  return sum.out[0] = symbols_.NewRow();
}

void Decoder::Compute(Handler handler, int sources) {
  ExpectOperands(1 + sources);
  instruction_.run = handler;
  for (int i = 0; i < sources; ++i) instruction_.in[i] = Source(1 + i, mode().source);
  if (mode().source.packed == 2 && mode().source.bits == 16 && name_ != "cvt") {
    return ComputeHalves(sources);
  }
  instruction_.out[0] = Destination(0);
}

void Decoder::ComputeHalves(int sources) {
  std::array halves = {instruction_, instruction_};
  for (int i = 0; i < sources; ++i) {
    Instruction& shift = EmitBefore(Lanewise<UpperHalf>);
    shift.in[0] = instruction_.in[i];
    halves[1].in[i] = shift.out[0] = symbols_.NewRow();
  }
  // A comparison gives two predicates, p|q.
  const bool joins = name_ != "setp";
  for (int i : {0, 1}) {
    instruction_.in[i] = halves[i].out[0] =
        joins ? symbols_.NewRow() : Destination(OperandAt(0, Operand::kPair).terms[i]);
    code_.push_back(halves[i]);
  }
  instruction_.run = joins ? Lanewise<JoinHalves> : Nothing;
  if (joins) instruction_.out[0] = Destination(0);
}

void Decoder::UseHostRounding() {
  if (mode().rounding == Rounding::kNearest) return;
  instruction_.rounded = std::exchange(instruction_.run, RunRounded);
}

Instruction& Decoder::EmitBefore(Handler handler) {
  return code_.emplace_back(Instruction{.run = handler,
                                        .guard_negated = instruction_.guard_negated,
                                        .guard = instruction_.guard,
                                        .line = instruction_.line,
                                        .opcode = instruction_.opcode});
}

void Decoder::Reject(absl::string_view why) {
  if (error_.empty()) error_ = std::string(why);
}

absl::Status Decoder::Finish() {
  if (!modifiers_.empty()) Reject(absl::StrCat("the modifier .", modifiers_[0], " is unknown"));
  if (!error_.empty()) {
    return Unimplemented("sim does not model '", statement_.opcode, "' on PTX line ",
                         statement_.line, ": ", error_);
  }
  code_.push_back(instruction_);
  return absl::OkStatus();
}

bool TakeCacheHints(Decoder& decoder) {
  decoder.TakeAll({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_first",
                   "L1::evict_last", "L1::evict_normal", "L1::no_allocate", "L2::evict_first",
                   "L2::evict_last", "L2::evict_normal", "L2::64B", "L2::128B", "L2::256B"});
  return decoder.Take("L2::cache_hint");
}

void TakeComparison(Decoder& decoder) {
  static constexpr std::pair<absl::string_view, int> kComparisons[] = {
      {"eq", kEqual},
      {"ne", kLess | kGreater},
      {"lt", kLess},
      {"le", kLess | kEqual},
      {"gt", kGreater},
      {"ge", kGreater | kEqual},
      {"lo", kLess},
      {"ls", kLess | kEqual},
      {"hi", kGreater},
      {"hs", kGreater | kEqual},
      {"equ", kUnordered | kEqual},
      {"neu", kUnordered | kLess | kGreater},
      {"ltu", kUnordered | kLess},
      {"leu", kUnordered | kLess | kEqual},
      {"gtu", kUnordered | kGreater},
      {"geu", kUnordered | kGreater | kEqual},
      {"num", kLess | kEqual | kGreater},
      {"nan", kUnordered}};
  for (const auto& [name, orderings] : kComparisons) {
    if (!decoder.Take(name)) continue;
    decoder.mode().variant = orderings;
    return;
  }
  decoder.Reject("it has no known comparison");
}

}  // namespace lockstep::cuda::sim
