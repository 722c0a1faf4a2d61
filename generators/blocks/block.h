#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/draw/hint.h"

// The pieces that models are made of, read from the text files of this folder. docs/generator.md
// explains their language.
namespace lockstep::gen {

class Builder;

struct Block {
  struct Statement {
    std::string name;  // Empty if it only has an effect.
    std::vector<Term> choices;
  };

  std::string name;
  double weight = 1;
  bool writes = false;
  std::vector<Statement> statements;
};

absl::StatusOr<std::vector<Block>> ParseBlocks(absl::string_view text);
const std::vector<Block>& Blocks();

// May leave ops behind when it fails.
bool WriteBlock(Builder& builder, const Block& block);

}  // namespace lockstep::gen
