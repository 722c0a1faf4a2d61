#include "compiled/cuda/device/sim/decoder.h"

#include <algorithm>
#include <cfenv>

#include "absl/strings/ascii.h"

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

void Decoder::Compute(Handler handler, int sources) {
  ExpectOperands(1 + sources);
  instruction_.run = handler;
  instruction_.out[0] = Destination(0);
  for (int i = 0; i < sources; ++i) instruction_.in[i] = Source(1 + i, mode().source);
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
    return Unavailable("sim does not model '", statement_.opcode, "' on PTX line ", statement_.line,
                       ": ", error_);
  }
  code_.push_back(instruction_);
  return absl::OkStatus();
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
