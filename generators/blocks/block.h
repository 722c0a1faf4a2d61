#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/draw/hint.h"
#include "program/arg.h"

// The pieces that models are made of, read from the text files of this folder. docs/generator.md
// explains their language.
namespace lockstep::gen {

class Builder;

// What the rewrite of a starter waits for.
struct Needs {
  bool inference = false;
  DType dtype = DType::kFloat32;
  std::vector<Arg> settings;
};

struct Block {
  struct Statement {
    std::string name;  // Empty if it only has an effect.
    std::vector<Term> choices;
  };

  std::string name;
  double weight = 1;
  bool writes = false;
  std::vector<Statement> statements;
  std::optional<Needs> needs;  // Only a starter has them.
};

absl::StatusOr<std::vector<Block>> ParseBlocks(absl::string_view text);
const std::vector<Block>& Blocks();
const std::vector<Block>& Starters();

// May leave ops behind when it fails.
bool WriteBlock(Builder& builder, const Block& block);

}  // namespace lockstep::gen
