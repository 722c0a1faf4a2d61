#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "compiled/cuda/device/sim/ptx.h"
#include "compiled/cuda/device/sim/ptx_lexer.h"

namespace lockstep::cuda::sim {
namespace {

// Bounds that keep sizes far from overflow and lookups short, whatever the input.
constexpr uint64_t kMaxVariableBytes = 1 << 24;
constexpr int kMaxScopeDepth = 64;

class Parser {
 public:
  explicit Parser(absl::string_view text) : in_(text) {}

  absl::StatusOr<PtxModule> Parse() {
    PtxModule module;
    while (!in_.done()) {
      if (SkipAnnotation() || in_.Accept(".visible") || in_.Accept(".weak")) continue;
      if (in_.Accept(".address_size")) {
        in_.Expect("64");
        continue;
      }
      const bool external = in_.Accept(".extern");
      if (in_.peek() == ".entry" || in_.peek() == ".func") {
        ParseFunction(module);
      } else {
        ParseDeclarations(module.variables, 0, external);
      }
    }
    RETURN_IF_ERROR(in_.status());
    return module;
  }

 private:
  absl::string_view DirectiveName() const {
    return absl::StartsWith(in_.peek(), ".") ? in_.peek().substr(1) : absl::string_view();
  }

  // Directives that do not affect execution.
  bool SkipAnnotation() {
    const absl::string_view name = DirectiveName();
    if (name == "version" || name == "target" || name == "file" || name == "loc") {
      in_.SkipLine();
      return true;
    }
    if (name != "pragma" && name != "section") return false;
    const absl::string_view end = name == "pragma" ? ";" : "}";
    while (!in_.done() && in_.Next() != end) {
    }
    return true;
  }

  uint64_t Literal(const Term& term, Type type) {
    const std::optional<uint64_t> bits = LiteralBits(term, type);
    if (!bits) in_.Fail("expected a number");
    return bits.value_or(0);
  }

  uint64_t Count() {
    const uint64_t count = Literal({in_.Word()}, {Type::kUnsigned, 64});
    if (count <= kMaxVariableBytes) return count;
    in_.Fail("the number is too large");
    return 0;
  }

  Term ParseTerm() {
    Term term;
    if (in_.peek() == "-" || in_.peek() == "!") term.prefix = in_.Next()[0];
    term.text = in_.Word();
    return term;
  }

  // Such as `.param .align 8 .b8`.
  Variable ParseAttributes() {
    Variable variable;
    const std::optional<Space> space = SpaceNamed(DirectiveName());
    if (!space) in_.Fail("expected a declaration");
    in_.Next();
    variable.space = space.value_or(Space::kRegister);
    if (in_.Accept(".align")) variable.alignment = Count();
    if (!std::has_single_bit(variable.alignment)) in_.Fail("the alignment is not a power of two");
    const std::optional<Type> type = TypeNamed(DirectiveName());
    if (!type) in_.Fail("expected a type");
    in_.Next();
    variable.type = type.value_or(Type());
    variable.bytes = variable.type.bytes();
    variable.alignment = std::max(variable.alignment, variable.bytes);
    if (in_.Accept(".ptr")) {  // What follows describes the pointee.
      if (SpaceNamed(DirectiveName())) in_.Next();
      if (in_.Accept(".align")) Count();
    }
    return variable;
  }

  void ParseInitializer(Variable& variable) {
    const bool braced = in_.Accept("{");
    do {
      const uint64_t bits = Literal(ParseTerm(), variable.type);
      for (int i = 0; i < variable.type.bytes(); ++i) variable.initial.push_back(bits >> (8 * i));
    } while (braced && in_.Accept(","));
    if (braced) in_.Expect("}");
    if (variable.bytes == 0) variable.bytes = variable.initial.size();
    if (variable.initial.size() > variable.bytes) in_.Fail("too many initial values");
  }

  Variable ParseDeclarator(Variable variable) {
    variable.name = in_.Word();
    if (in_.Accept("<")) {
      variable.family_size = Count();
      in_.Expect(">");
    }
    while (in_.Accept("[")) {
      variable.bytes *= in_.peek() == "]" ? 0 : Count();
      if (variable.bytes > kMaxVariableBytes) in_.Fail("the array is too large");
      in_.Expect("]");
    }
    if (in_.Accept("=")) ParseInitializer(variable);
    return variable;
  }

  void ParseDeclarations(std::vector<Variable>& variables, int scope, bool external) {
    Variable attributes = ParseAttributes();
    attributes.scope = scope;
    attributes.external = external;
    do {
      variables.push_back(ParseDeclarator(attributes));
    } while (in_.Accept(","));
    in_.Expect(";");
  }

  std::vector<Variable> ParseParameters() {
    std::vector<Variable> parameters;
    if (!in_.Accept("(") || in_.Accept(")")) return parameters;
    do {
      if (in_.peek() != ".param") in_.Fail("expected '.param'");
      parameters.push_back(ParseDeclarator(ParseAttributes()));
    } while (in_.Accept(","));
    in_.Expect(")");
    return parameters;
  }

  uint64_t Product() {
    uint64_t product = Count();
    while (in_.Accept(",")) product *= Count();
    return product;
  }

  void ParseFunction(PtxModule& module) {
    Function function;
    function.is_kernel = in_.Next() == ".entry";
    function.results = ParseParameters();
    function.name = in_.Word();
    function.parameters = ParseParameters();
    while (!DirectiveName().empty()) {
      if (in_.Accept(".maxntid")) {
        function.max_threads = std::min(function.max_threads, Product());
      } else if (in_.Accept(".reqntid")) {
        function.required_threads = Product();
      } else if (in_.Accept(".minnctapersm") || in_.Accept(".maxnreg")) {
        Count();
      } else {
        in_.Expect(".noreturn");
      }
    }
    if (in_.Accept(";")) return;
    in_.Expect("{");
    ParseBody(function);
    module.functions.push_back(std::move(function));
  }

  void ParseBody(Function& function) {
    int scope = 0;
    int depth = 0;
    while (scope >= 0) {
      if (in_.done()) return in_.Fail("expected '}'");
      if (SkipAnnotation() || in_.Accept(";")) continue;
      if (in_.Accept("{")) {
        if (++depth > kMaxScopeDepth) in_.Fail("the braces nest too deeply");
        function.outer_scope.push_back(scope);
        scope = function.outer_scope.size() - 1;
      } else if (in_.Accept("}")) {
        --depth;
        scope = function.outer_scope[scope];
      } else if (!DirectiveName().empty()) {
        ParseDeclarations(function.variables, scope, false);
      } else {
        ParseStatementOrLabel(function, scope);
      }
    }
  }

  void ParseStatementOrLabel(Function& function, int scope) {
    Statement statement{.scope = scope, .line = in_.line()};
    if (in_.Accept("@")) statement.guard = ParseTerm();
    statement.opcode = in_.Word();
    if (!statement.guard && in_.Accept(":")) {
      Label label{statement.opcode, scope, static_cast<int>(function.statements.size())};
      if (in_.Accept(".branchtargets")) {
        do {
          label.branch_targets.push_back(ParseTerm());
        } while (in_.Accept(","));
      }
      function.labels.push_back(std::move(label));
      return;
    }
    if (in_.peek() != ";") {
      statement.operands.reserve(4);
      do {
        statement.operands.push_back(ParseOperand());
      } while (in_.Accept(","));
    }
    in_.Expect(";");
    function.statements.push_back(std::move(statement));
  }

  Operand ParseGroup(Operand::Form form, absl::string_view close) {
    Operand operand{.form = form};
    if (in_.Accept(close)) return operand;
    do {
      operand.terms.push_back(ParseTerm());
    } while (in_.Accept(","));
    in_.Expect(close);
    return operand;
  }

  Operand ParseOperand() {
    if (in_.Accept("{")) return ParseGroup(Operand::kVector, "}");
    if (in_.Accept("(")) return ParseGroup(Operand::kList, ")");
    Operand operand{.form = in_.Accept("[") ? Operand::kAddress : Operand::kPlain};
    operand.terms.push_back(ParseTerm());
    if (in_.Accept("+") || in_.peek() == "-") {
      operand.offset = Literal(ParseTerm(), {Type::kSigned, 64});
    }
    if (operand.form == Operand::kAddress) {
      in_.Expect("]");
    } else if (in_.Accept("|")) {
      operand.form = Operand::kPair;
      operand.terms.push_back(ParseTerm());
    }
    return operand;
  }

  Lexer in_;
};

}  // namespace

absl::StatusOr<PtxModule> ParsePtx(absl::string_view text) { return Parser(text).Parse(); }

}  // namespace lockstep::cuda::sim
