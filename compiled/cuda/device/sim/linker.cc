// Lays out a kernel's functions, and decodes the instructions that transfer control.

#include "compiled/cuda/device/sim/linker.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "absl/strings/match.h"
#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

constexpr int kMaxCallDepth = 64;
constexpr uint64_t kMaxSharedVariables = 1024;
// CUDA's limits.
constexpr uint64_t kMaxSharedBytes = 48 << 10;  // Of variables with a size.
constexpr uint64_t kMaxLocalBytes = 512 << 10;
constexpr uint64_t kMaxParameterBytes = 32764;

uint64_t Move(Inputs x) { return x.a; }
uint64_t SameWord(Inputs x) { return ZeroExtend(x.a ^ x.b, 32) == 0; }

void Trap(Warp& warp, const Instruction&, LaneMask lanes) {
  warp.Fail(std::countr_zero(lanes), "the kernel trapped");
}

// The parameter at the local address in[0] points to the message.
void FailAssertion(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int lane = std::countr_zero(lanes);
  const uint64_t offset = warp.rows[instruction.in[0]][lane] - kLocalBase;
  uint64_t address = 0;
  std::memcpy(&address, warp.local + lane * warp.memory->local_bytes + offset, sizeof address);
  std::string message;
  if (const Region* text = warp.memory->global->Find(address); text && text->Contains(address, 0)) {
    const auto start = text->bytes.begin() + (address - text->base);
    message.assign(start, std::find(start, text->bytes.end(), 0));
  }
  warp.Fail(lane, absl::StrCat("device-side assert triggered: ", message));
}

// Finds the stores whose address comes from memory. Ignoring the flow of control is nearly exact,
// as compilers seldom assign a PTX register twice.
void MarkScatters(Kernel& kernel) {
  std::vector<bool> is_data(kernel.row_count);
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Instruction& instruction : kernel.code) {
      const bool gives_data =
          instruction.reads_memory || std::any_of(instruction.in.begin(), instruction.in.end(),
                                                  [&](RowId row) { return is_data[row]; });
      for (const RowId row : instruction.out) {
        if (!gives_data || row == kDiscardRow || is_data[row]) continue;
        is_data[row] = changed = true;
      }
    }
  }
  for (Instruction& instruction : kernel.code) {
    instruction.scatters = instruction.mode.space == Space::kGlobal && is_data[instruction.in[0]];
  }
}

// Copies `immediate` bytes between the local addresses in[0] and in[1].
void CopyLocal(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const uint64_t from = warp.rows[instruction.in[0]][0] - kLocalBase;
  const uint64_t to = warp.rows[instruction.in[1]][0] - kLocalBase;
  ForEachLane(lanes, [&](int lane) {
    uint8_t* local = warp.local + lane * warp.memory->local_bytes;
    std::copy_n(local + from, instruction.immediate, local + to);
  });
}

const Opcode* FindOpcode(const Decoder& decoder) {
  const std::span<const Opcode> floats =
      decoder.has_float_type() ? FloatOpcodes() : std::span<const Opcode>();
  for (std::span<const Opcode> table : {MoveOpcodes(), floats, MemoryOpcodes(), IntegerOpcodes(),
                                        SyncOpcodes(), AsyncCopyOpcodes(), MatrixOpcodes()}) {
    for (const Opcode& opcode : table) {
      if (opcode.name == decoder.name()) return &opcode;
    }
  }
  return nullptr;
}

// call (results), name, (arguments), where either list may be absent.
struct CallSyntax {
  explicit CallSyntax(const Statement& statement) {
    for (const Operand& operand : statement.operands) {
      const std::span<const Term> terms(operand.terms.data(), operand.terms.size());
      if (operand.form == Operand::kList) {
        (callee.empty() ? results : arguments) = terms;
      } else if (operand.form == Operand::kPlain && callee.empty()) {
        callee = terms[0].text;
      }
    }
  }

  absl::string_view callee;
  std::span<const Term> results, arguments;
};

class Linker {
 public:
  Linker(const PtxModule& module, std::span<const Placement> placements)
      : module_(module), symbols_(module, placements, kernel_) {}

  absl::StatusOr<Kernel> Link(const Function& entry) {
    kernel_.name = std::string(entry.name);
    kernel_.max_threads = entry.max_threads;
    kernel_.required_threads = entry.required_threads;
    RETURN_IF_ERROR(Add(entry, 0));
    MarkScatters(kernel_);
    kernel_.entry = *routines_[&entry].start;
    kernel_.has_barrier =
        std::any_of(kernel_.code.begin(), kernel_.code.end(),
                    [](const Instruction& i) { return i.flow == Flow::kBarrier; });
    RETURN_IF_ERROR(CheckResources());
    return std::move(kernel_);
  }

 private:
  struct Routine {
    std::optional<uint32_t> start;  // Unset while its callees are being added.
    RowId return_address = kZeroRow;
  };

  const Function* FindCallee(absl::string_view name) const {
    for (const Function& function : module_.functions) {
      if (function.name == name && !function.is_kernel) return &function;
    }
    return nullptr;
  }

  // Callees come first. The executor prefers the lowest address, so lanes that make a call finish
  // it before the others go on, and the warp stays together.
  absl::Status Add(const Function& function, int depth) {
    const auto [found, added] = routines_.try_emplace(&function);
    Routine& routine = found->second;
    if (routine.start) return absl::OkStatus();
    if (!added || depth > kMaxCallDepth) {
      return Unimplemented("sim does not model recursion, or calls nested over ", kMaxCallDepth,
                           " deep, as in ", function.name);
    }
    for (const Statement& statement : function.statements) {
      if (!absl::StartsWith(statement.opcode, "call")) continue;
      if (const Function* callee = FindCallee(CallSyntax(statement).callee)) {
        RETURN_IF_ERROR(Add(*callee, depth + 1));
      }
    }
    routine = {kernel_.code.size(), symbols_.NewRow()};
    return DecodeBody(function);
  }

  absl::Status DecodeBody(const Function& function) {
    function_ = &function;
    symbols_.Enter(function);
    branches_.clear();
    std::vector<uint32_t> addresses;
    const auto decode = [&](const Statement& statement) {
      addresses.push_back(kernel_.code.size());
      Decoder decoder(statement, symbols_, kernel_.code);
      Decode(decoder);
      return decoder.Finish();
    };
    for (const Statement& statement : function.statements) RETURN_IF_ERROR(decode(statement));
    RETURN_IF_ERROR(decode({.opcode = "ret"}));
    for (const auto& [branch, label] : branches_) {
      kernel_.code[branch].immediate = addresses[label->statement];
    }
    return absl::OkStatus();
  }

  void Decode(Decoder& decoder) {
    using Method = void (Linker::*)(Decoder&);
    static constexpr std::pair<absl::string_view, Method> kControl[] = {
        {"bra", &Linker::DecodeBranch},  {"brx", &Linker::DecodeJumpTable},
        {"call", &Linker::DecodeCall},   {"ret", &Linker::DecodeReturn},
        {"exit", &Linker::DecodeReturn}, {"trap", &Linker::DecodeTrap}};
    if (const Opcode* opcode = FindOpcode(decoder)) return opcode->decode(decoder);
    for (const auto& [name, method] : kControl) {
      if (name != decoder.name()) continue;
      decoder.Take("uni");
      return (this->*method)(decoder);
    }
    decoder.Reject("the instruction is unknown");
  }

  const Label* FindLabel(Decoder& decoder, const Term& term) {
    const Label* label = symbols_.FindLabel(term.text, decoder.statement().scope);
    if (label == nullptr) decoder.Reject(absl::StrCat("'", term.text, "' is not a label"));
    return label;
  }

  void DecodeBranch(Decoder& decoder) {
    decoder.ExpectOperands(1);
    decoder.instruction().flow = Flow::kBranch;
    branches_.emplace_back(kernel_.code.size(),
                           FindLabel(decoder, decoder.OperandAt(0, Operand::kPlain).terms[0]));
  }

  // Becomes a test and a branch for each entry, then a trap.
  void DecodeJumpTable(Decoder& decoder) {
    decoder.Take("idx");
    decoder.ExpectOperands(2);
    if (decoder.statement().guard) return decoder.Reject("it has a guard");
    const RowId index = decoder.Source(0, kUnsigned32);
    const Label* table = FindLabel(decoder, decoder.OperandAt(1, Operand::kPlain).terms[0]);
    if (table == nullptr) return;
    const RowId taken = symbols_.NewRow();
    for (size_t i = 0; i < table->branch_targets.size(); ++i) {
      Instruction& test = decoder.EmitBefore(Lanewise<SameWord>);
      test.in = {index, symbols_.Literal(i)};
      test.out[0] = taken;
      branches_.emplace_back(kernel_.code.size(), FindLabel(decoder, table->branch_targets[i]));
      Instruction& branch = decoder.EmitBefore(nullptr);
      branch.flow = Flow::kBranch;
      branch.guard = taken;
    }
    DecodeTrap(decoder);
  }

  void DecodeTrap(Decoder& decoder) { decoder.instruction().run = Trap; }

  void DecodeReturn(Decoder& decoder) {
    const bool exits = function_->is_kernel || decoder.name() == "exit";
    decoder.instruction().flow = exits ? Flow::kExit : Flow::kIndirect;
    decoder.instruction().in[0] = routines_[function_].return_address;
  }

  void CopyParameters(Decoder& decoder, std::span<const Term> actuals,
                      const std::vector<Variable>& formals, bool into_callee) {
    if (actuals.size() != formals.size()) return decoder.Reject("the signature does not match");
    for (size_t i = 0; i < formals.size(); ++i) {
      const std::optional<Symbol> actual =
          symbols_.Find(actuals[i].text, decoder.statement().scope);
      if (!actual || !actual->address || SpaceOf(*actual->address) != Space::kLocal ||
          actual->variable->bytes != formals[i].bytes) {
        return decoder.Reject(absl::StrCat("'", actuals[i].text, "' is not a matching .param"));
      }
      const RowId formal = symbols_.Literal(*symbols_.AddressOf(formals[i]));
      Instruction& copy = decoder.EmitBefore(CopyLocal);
      copy.in = {into_callee ? actual->row : formal, into_callee ? formal : actual->row};
      copy.immediate = formals[i].bytes;
    }
  }

  void DecodeAssertion(Decoder& decoder, const CallSyntax& call) {
    const std::optional<Symbol> message =
        call.arguments.empty() ? std::nullopt
                               : symbols_.Find(call.arguments[0].text, decoder.statement().scope);
    if (!message || !message->address || SpaceOf(*message->address) != Space::kLocal ||
        message->variable->bytes != sizeof(uint64_t)) {
      return decoder.Reject("it has no message");
    }
    decoder.instruction().run = FailAssertion;
    decoder.instruction().in[0] = message->row;
  }

  void DecodeCall(Decoder& decoder) {
    const CallSyntax call(decoder.statement());
    if (call.callee == "__assertfail") return DecodeAssertion(decoder, call);
    const Function* callee = FindCallee(call.callee);
    if (callee == nullptr) return decoder.Reject(absl::StrCat("'", call.callee, "' has no body"));
    const Routine& routine = routines_[callee];

    CopyParameters(decoder, call.arguments, callee->parameters, true);
    const RowId resume = symbols_.Literal(kernel_.code.size() + 2);
    Instruction& link = decoder.EmitBefore(Lanewise<Move>);
    link.in[0] = resume;
    link.out[0] = routine.return_address;
    Instruction& jump = decoder.EmitBefore(nullptr);
    jump.flow = Flow::kBranch;
    jump.immediate = *routine.start;
    CopyParameters(decoder, call.results, callee->results, false);
    // The statement's own instruction has nothing left to do.
    decoder.instruction().run = Lanewise<Move>;
  }

  absl::Status CheckResources() const {
    const std::vector<uint64_t>& shared = kernel_.shared_bytes;
    const struct {
      const char* what;
      uint64_t used, limit;
    } resources[] = {{"bytes of shared memory",
                      std::accumulate(shared.begin(), shared.end(), uint64_t{0}), kMaxSharedBytes},
                     {"shared variables", shared.size(), kMaxSharedVariables},
                     {"bytes of stack", kernel_.local_bytes, kMaxLocalBytes},
                     {"bytes of parameters", kernel_.parameter_bytes, kMaxParameterBytes}};
    for (const auto& [what, used, limit] : resources) {
      if (used <= limit) continue;
      return Internal("kernel ", kernel_.name, " uses ", used, " ", what, "; the limit is ", limit);
    }
    return absl::OkStatus();
  }

  const PtxModule& module_;
  Kernel kernel_;
  Symbols symbols_;
  std::map<const Function*, Routine> routines_;
  const Function* function_ = nullptr;
  std::vector<std::pair<size_t, const Label*>> branches_;
};

}  // namespace

absl::StatusOr<Kernel> LinkKernel(const PtxModule& module, const Function& entry,
                                  std::span<const Placement> placements) {
  return Linker(module, placements).Link(entry);
}

}  // namespace lockstep::cuda::sim
