#include "tests/support/programs.h"

#include <cstdio>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "program/bind_args.h"
#include "program/check.h"
#include "program/io.h"
#include "program/shape.h"
#include "program/status.h"

namespace lockstep::testing {
namespace {

[[noreturn]] void Die(const std::string& cause, const std::string& text) {
  std::fprintf(stderr, "malformed test program: %s\n%s\n", cause.c_str(), text.c_str());
  std::abort();
}

bool IsWordChar(char c) { return absl::ascii_isalnum(c) || c == '_'; }

size_t TokenLength(const std::string& text, size_t at) {
  if (text.compare(at, 3, "...") == 0) return 3;
  if (text[at] == '"') return text.find('"', at + 1) + 1 - at;
  const bool number = absl::ascii_isdigit(text[at]) || text[at] == '-';
  if (!number && !IsWordChar(text[at])) return 1;
  size_t end = at + 1;
  while (IsWordChar(text[end]) ||
         (number && (text[end] == '.' || (text[end] == '-' && text[end - 1] == 'e')))) {
    ++end;
  }
  return end - at;
}

// A line end becomes ";".
std::vector<std::string> Tokens(const std::string& text) {
  std::vector<std::string> tokens;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == '#') {
      at = text.find('\n', at);
    } else if (absl::ascii_isspace(text[at])) {
      if (text[at++] == '\n') tokens.emplace_back(";");
    } else {
      tokens.push_back(text.substr(at, TokenLength(text, at)));
      at += tokens.back().size();
    }
  }
  return tokens;
}

class SketchParser {
 public:
  explicit SketchParser(const std::string& text) : text_(text), tokens_(Tokens(text)) {}

  Program Parse() {
    program_.calls.emplace_back();
    while (SkipBreaks(), !Peek().empty()) {
      if (Peek() == "library" || Peek() == "function") {
        ParseCustomOp();
      } else if (Peek(1) == ":") {
        ParseInput();
      } else {
        ParseStatement(program_.body);
      }
    }
    if (const absl::Status status = CheckProgram(program_); !status.ok())
      Die(status.ToString(), text_);
    return program_;
  }

 private:
  std::string Peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }

  std::string Next() {
    if (at_ >= tokens_.size()) Die("unexpected end", text_);
    return tokens_[at_++];
  }

  bool Accept(const char* token) { return Peek() == token && ++at_ > 0; }

  // Also finds the token on a following line.
  bool AcceptAfterBreaks(const char* token) {
    size_t ahead = 0;
    while (Peek(ahead) == ";") ++ahead;
    return Peek(ahead) == token && (at_ += ahead + 1) > 0;
  }

  void Expect(const char* token) {
    if (!Accept(token)) Die(absl::StrCat("expected '", token, "' before '", Peek(), "'"), text_);
  }

  void SkipBreaks() {
    while (Accept(";")) {
    }
  }

  std::vector<std::string> ParseNames() {
    std::vector<std::string> names;
    if (Peek().empty() || !IsWordChar(Peek()[0])) return names;
    do {
      names.push_back(Next());
    } while (Accept(","));
    return names;
  }

  std::vector<Arg> ParseItems(const char* closing) {
    std::vector<Arg> items;
    while (SkipBreaks(), !Accept(closing)) {
      std::string keyword;
      if (Peek(1) == "=") {
        keyword = Next();
        Next();
      }
      items.push_back(ParseSliceOrAtom());
      items.back().keyword = keyword;
      Accept(",");
    }
    return items;
  }

  Arg ParseSliceOrAtom() {
    const auto bound = [this] {
      return Peek() == ":" || Peek() == "," || Peek() == "]" ? Arg::None() : ParseAtom();
    };
    Arg start = bound();
    if (!Accept(":")) return start;
    Arg stop = bound();
    return Arg::Slice(start, stop, Accept(":") ? bound() : Arg::None());
  }

  Arg ParseAtom() {
    const std::string token = Next();
    if (token == "[") return Arg::List(ParseItems("]"));
    if (token == "...") return Arg::Ellipsis();
    if (token == "None") return Arg::None();
    if (token == "True" || token == "False") return Arg::Bool(token == "True");
    if (token[0] == '"') return Arg::String(token.substr(1, token.size() - 2));
    if (const std::optional<DType> dtype = DTypeFromName(token)) return Arg::Type(*dtype);
    if (int64_t integer = 0; absl::SimpleAtoi(token, &integer)) return Arg::Int(integer);
    if (double real = 0; absl::SimpleAtod(token, &real)) return Arg::Float(real);
    return Arg::Ref(token);
  }

  // After the opening parenthesis.
  Region ParseRegion() {
    Region region{.params = ParseNames()};
    Expect(")");
    Expect("{");
    while (SkipBreaks(), !Accept("}")) ParseStatement(region);
    return region;
  }

  void ParseStatement(Region& region) {
    if (Accept("return")) {
      region.outputs = ParseNames();
      return;
    }
    Op op;
    if (Peek(1) != "(") {
      op.results = ParseNames();
      Expect("=");
    }
    op.name = Next();
    Expect("(");
    absl::StatusOr<std::vector<Arg>> args = BindArgs(op.name, ParseItems(")"));
    if (!args.ok()) Die(args.status().ToString(), text_);
    op.args = *args;
    while (AcceptAfterBreaks("(")) op.regions.push_back(ParseRegion());
    region.ops.push_back(op);
  }

  void ParseCustomOp() {
    CustomOp custom;
    if (Next() == "function") custom.kind = CustomOp::Kind::kAutogradFunction;
    custom.name = Next();
    const auto region = [this] {
      Expect("(");
      return ParseRegion();
    };
    custom.body = region();
    while (true) {
      if (AcceptAfterBreaks("mutates")) {
        custom.mutates = ParseNames();
      } else if (AcceptAfterBreaks("backward")) {
        custom.backward = region();
      } else if (AcceptAfterBreaks("jvp")) {
        custom.jvp = region();
      } else if (AcceptAfterBreaks("vmap")) {
        custom.vmap = region();
      } else {
        break;
      }
    }
    program_.custom_ops.push_back(custom);
  }

  void ParseInput() {
    Input& input = program_.inputs.emplace_back(Input{.name = Next()});
    Call& call = program_.calls.front();
    Binding& binding = call.bindings.emplace_back();
    Expect(":");
    const std::string type = Next();
    if (!Accept("[")) {
      input.kind = type == "int" ? Input::Kind::kInt : Input::Kind::kFloat;
      if (type == "bool") input.kind = Input::Kind::kBool;
      Expect("=");
      binding.scalar = ParseAtom();
      return;
    }
    if (!DTypeFromName(type)) Die("unknown dtype " + type, text_);
    for (const Arg& size : ParseItems("]")) binding.sizes.push_back(size.integer);
    binding.strides = ContiguousStrides(binding.sizes);
    binding.storage = input.name;
    binding.requires_grad = Accept("grad");
    Storage storage{input.name, *DTypeFromName(type), ElementCount(binding.sizes),
                    Data{.seed = program_.inputs.size()}};
    for (bool more = Accept("="); more; more = Accept(",")) {
      SkipBreaks();
      const Arg value = ParseAtom();
      if (!IsFloating(storage.dtype)) {
        storage.data.ints.push_back(value.integer);
      } else {
        storage.data.reals.push_back(
            value.kind == Arg::Kind::kFloat ? value.real : static_cast<double>(value.integer));
      }
    }
    call.storages.push_back(storage);
  }

  const std::string& text_;
  std::vector<std::string> tokens_;
  size_t at_ = 0;
  Program program_;
};

}  // namespace

Program ProgramFrom(const std::string& text) {
  absl::StatusOr<Program> program = ParseProgram(text);
  if (!program.ok()) Die(program.status().ToString(), text);
  return *std::move(program);
}

Program Sketch(const std::string& text) { return SketchParser(text).Parse(); }

}  // namespace lockstep::testing
