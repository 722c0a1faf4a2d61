#pragma once

#include "program/status.h"

namespace lockstep::cuda::sim {

// Splits PTX into words, quoted strings and single punctuation marks. After the first Fail the
// input looks finished, so a parser need only test done() in its loops.
class Lexer {
 public:
  explicit Lexer(absl::string_view text) : rest_(text) { Next(); }

  bool done() const { return token_.empty(); }
  absl::string_view peek() const { return token_; }
  int line() const { return line_; }
  const absl::Status& status() const { return status_; }

  absl::string_view Next();
  bool Accept(absl::string_view token);
  void Expect(absl::string_view token);
  // A name, opcode or number.
  absl::string_view Word();
  void SkipLine();
  void Fail(absl::string_view why);

 private:
  void SkipBlanks();
  size_t TokenLength() const;

  absl::string_view rest_;
  absl::string_view token_;
  int line_ = 1;
  absl::Status status_;
};

}  // namespace lockstep::cuda::sim
