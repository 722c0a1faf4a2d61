#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/features.h"

// The steps by which a program grows: one op, a pattern of a few, or a region with its body.
namespace lockstep::gen {

class Builder;
struct Value;

struct Move {
  const char* name;
  // May leave ops behind when it fails; the caller takes them back.
  bool (*write)(Builder& builder);
  // Only programs of this family make the move.
  std::optional<Family> family;
  bool opens_region = false;
  // False for a move that goes with its family but does not bring it into the program.
  bool supplies_family = true;
  bool is_block = false;  // Only programs that are planned with blocks make it.
};

std::span<const Move> Moves();
inline constexpr size_t kSingleOpMove = 0;

// Makes moves until about `ops` more ops are written and, in the body, every planned family is in.
void Grow(Builder& builder, int ops);

// What a profile's `rare` entries may name as `inside`.
std::vector<std::string> ContextNames();

// patterns.cc
bool WriteSingleOp(Builder& builder);
bool WriteFusableChain(Builder& builder);
bool WriteViewChain(Builder& builder);
bool WriteNearNoOp(Builder& builder);
bool WriteRoundTrip(Builder& builder);
bool WriteSharedSubexpression(Builder& builder);
bool WriteScalarArithmetic(Builder& builder);

// blocks.cc
bool WriteBlock(Builder& builder);
bool WriteWritingBlock(Builder& builder);

// mutation.cc
bool WriteInPlace(Builder& builder);
bool WriteThroughViews(Builder& builder);
bool WriteBetweenReads(Builder& builder);
bool WriteToOverlappingInput(Builder& builder);
// Writes to `target`, directly or through a view.
bool WriteTo(Builder& builder, Value& target);

// control_flow.cc
bool WriteCond(Builder& builder);
bool WriteWhileLoop(Builder& builder);
bool WriteScan(Builder& builder);

// transforms.cc
bool WriteVmap(Builder& builder);
bool WriteGrad(Builder& builder);
bool WriteJvp(Builder& builder);
bool WriteJacfwd(Builder& builder);
bool WriteNoGrad(Builder& builder);

// custom_ops.cc
bool WriteLibraryOp(Builder& builder);
bool WriteAutogradFunction(Builder& builder);

// jagged.cc
bool WriteJagged(Builder& builder);

}  // namespace lockstep::gen
