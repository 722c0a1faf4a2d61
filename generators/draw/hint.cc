#include "generators/draw/hint.h"

#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "program/status.h"

namespace lockstep::gen {
namespace {

class Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) {}

  absl::StatusOr<std::vector<Choice>> Hint() {
    std::vector<Choice> choices(1);
    do {
      if (!choices.back().empty() && Take("|")) choices.emplace_back();
      choices.back().push_back(Range());
    } while (!failed_ && !absl::StripLeadingAsciiWhitespace(rest_).empty());
    if (failed_) return Invalid("cannot read the hint at '", rest_, "'");
    return choices;
  }

 private:
  bool Take(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  static Term Operator(const char* name, Term left, Term right) {
    Term term{.kind = Term::Kind::kOperator, .name = name};
    term.args.push_back(std::move(left));
    term.args.push_back(std::move(right));
    return term;
  }

  Term Chain(const char* one, const char* other, Term (Parser::*operand)()) {
    Term term = (this->*operand)();
    while (!failed_) {
      const char* name = Take(one) ? one : nullptr;
      if (name == nullptr && Take(other)) name = other;
      if (name == nullptr) break;
      term = Operator(name, std::move(term), (this->*operand)());
    }
    return term;
  }

  Term Range() {
    Term low = Sum();
    return Take("..") ? Operator("..", std::move(low), Sum()) : low;
  }
  Term Sum() { return Chain("+", "-", &Parser::Product); }
  Term Product() { return Chain("*", "/", &Parser::Factor); }

  Term Factor() {
    if (Take("...")) return {.kind = Term::Kind::kName, .name = "..."};
    if (Take("-")) {
      Term term = Factor();
      if (term.kind > Term::Kind::kFloat) return Operator("-", {}, std::move(term));
      term.number = -term.number;
      return term;
    }
    if (Take("(")) {
      Term term = Range();
      failed_ |= !Take(")");
      return term;
    }
    return !rest_.empty() && absl::ascii_isdigit(rest_[0]) ? Number() : Name();
  }

  Term Number() {
    size_t length = 0;
    const auto continues = [&](char c) {
      return absl::ascii_isdigit(c) || c == 'e' || (c == '-' && rest_[length - 1] == 'e') ||
             (c == '.' && !absl::StartsWith(rest_.substr(length), ".."));
    };
    while (length < rest_.size() && continues(rest_[length])) ++length;
    const absl::string_view digits = rest_.substr(0, length);
    Term term{.kind = digits.find_first_of(".e") == digits.npos ? Term::Kind::kInt
                                                                : Term::Kind::kFloat};
    failed_ |= !absl::SimpleAtod(digits, &term.number);
    if (!failed_) rest_.remove_prefix(length);
    return term;
  }

  Term Name() {
    Term term{.kind = Term::Kind::kName};
    for (; !rest_.empty() && (absl::ascii_isalnum(rest_[0]) || rest_[0] == '_');
         rest_.remove_prefix(1)) {
      term.name.push_back(rest_[0]);
    }
    failed_ |= term.name.empty();
    if (term.name == "inf") return {Term::Kind::kFloat, std::numeric_limits<double>::infinity()};
    if (failed_ || !absl::ConsumePrefix(&rest_, "(") || Take(")")) return term;
    do {
      term.args.push_back(Range());
    } while (!failed_ && Take(","));
    failed_ |= !Take(")");
    return term;
  }

  absl::string_view rest_;
  bool failed_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Choice>> ParseHint(absl::string_view text) {
  return Parser(text).Hint();
}

}  // namespace lockstep::gen
