#include "compiled/cuda/device/sim/ptx_lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "compiled/cuda/device/sim/ptx.h"

namespace lockstep::cuda::sim {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%'; }

// The length of `text` up to and including the first `end` after `from`, or all of it.
size_t LengthThrough(absl::string_view text, absl::string_view end, size_t from) {
  const size_t position = text.find(end, from);
  return position == absl::string_view::npos ? text.size() : position + end.size();
}

}  // namespace

void Lexer::SkipBlanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (absl::StartsWith(rest_, "//")) {
      length = LengthThrough(rest_, "\n", 2);
    } else if (absl::StartsWith(rest_, "/*")) {
      length = LengthThrough(rest_, "*/", 2);
    } else if (!absl::ascii_isspace(rest_[0])) {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::TokenLength() const {
  if (rest_.empty()) return 0;
  const char first = rest_[0];
  if (first == '"') return LengthThrough(rest_, "\"", 1);
  if (first != '.' && !IsWordCharacter(first)) return 1;

  // Dots continue `ld.global.f32`, `%tid.x` and `1.5`, but split the directives of `.reg.b32`.
  size_t length = 1;
  bool is_decimal = false;
  while (length < rest_.size()) {
    const char c = rest_[length];
    const bool exponent_sign =
        is_decimal && (c == '+' || c == '-') && absl::ascii_tolower(rest_[length - 1]) == 'e';
    if (rest_.substr(length, 2) == "::") {
      length += 2;
    } else if (IsWordCharacter(c) || (c == '.' && first != '.') || exponent_sign) {
      is_decimal |= c == '.' && absl::ascii_isdigit(first);
      ++length;
    } else {
      break;
    }
  }
  return length;
}

absl::string_view Lexer::Next() {
  const absl::string_view previous = token_;
  SkipBlanks();
  token_ = rest_.substr(0, TokenLength());
  rest_.remove_prefix(token_.size());
  return previous;
}

bool Lexer::Accept(absl::string_view token) {
  if (token_ != token) return false;
  Next();
  return true;
}

void Lexer::Expect(absl::string_view token) {
  if (!Accept(token)) Fail(absl::StrCat("expected '", token, "'"));
}

absl::string_view Lexer::Word() {
  if (done() || !IsWordCharacter(token_[0])) Fail("expected a name or number");
  return Next();
}

void Lexer::SkipLine() {
  for (const int line = line_; !done() && line_ == line;) Next();
}

void Lexer::Fail(absl::string_view why) {
  if (status_.ok()) {
    status_ = Unimplemented("sim cannot read PTX line ", line_, ": ", why, " at '",
                            done() ? "end of input" : absl::CHexEscape(token_.substr(0, 40)), "'");
  }
  rest_ = token_ = {};
}

}  // namespace lockstep::cuda::sim
