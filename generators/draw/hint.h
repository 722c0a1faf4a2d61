#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// The syntax of the `draw` and `neutral` hints of op specs; docs/adding-an-op.md gives the meaning.
//
//   hint    = choice {"|" choice}        choice = term {term}
//   term    = sum [".." sum]             sum    = product {("+" | "-") product}
//   product = factor {("*" | "/") factor}
//   factor  = "-" factor | number | "..." | name ["(" [term {"," term}] ")"] | "(" term ")"
namespace lockstep::gen {

// A number, or a name or operator with its arguments. `-a` is held as `0 - a`.
struct Term {
  enum class Kind : uint8_t { kInt, kFloat, kName, kOperator };

  Kind kind = Kind::kInt;
  double number = 0;
  std::string name;
  std::vector<Term> args;
};

using Choice = std::vector<Term>;

absl::StatusOr<std::vector<Choice>> ParseHint(absl::string_view text);

}  // namespace lockstep::gen
